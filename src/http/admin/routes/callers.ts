import { z } from "zod";
import type { Agent } from "../../../agents/kind.ts";
import type { Calls } from "../../../calls/calls.ts";
import { defaultAgent } from "../../../config/schema/agents.ts";
import type { CallerSettings } from "../../../config/schema/people.ts";
import type { Context } from "../../../context.ts";
import { type Grant, PropylonError, undotted } from "../../../core/index.ts";
import { isJsonObject, type JsonObject } from "../../../lib/json/index.ts";
import { listsTool } from "../../../policy/scope.ts";
import { type Route, route } from "../route.ts";

const names = z.array(z.string());

const caller = z.object({
  id: z.string(),
  tools: names,
  job_tools: names,
  models: names,
  resources_from: names,
  actors: names.nullable(),
  memory: names,
  hosts: names.describe("What its sandboxed jobs reach without asking."),
  folders: z.record(z.string(), z.string()).describe("The path of each folder that its sandboxed jobs see."),
  limits: z.record(z.string(), z.number().optional()),
  may_call: names.describe("The tools that `tools` comes to today."),
  jobs_may_call: names.describe("The gateway's tools that `job_tools` comes to today."),
});

const explanation = z.object({
  id: z.string().describe("The tool."),
  state: z.enum(["allow", "deny", "approve"]),
  reason: z.string(),
  rule: z.int().nullable().describe("The index in `rules` of the one that decides."),
  explanation: z.string(),
});

export type CallerView = z.output<typeof caller>;
export type ExplanationView = z.output<typeof explanation>;

export function callersRoutes({
  settings,
  calls,
  agents,
}: Context & { calls: Calls; agents: ReadonlyMap<string, Agent> }): Route[] {
  function grantFor(name: string, actor: string, inJob: boolean, signal: AbortSignal): Grant {
    const tools = settings.current.callers.get(name)?.job_tools;
    if (!tools)
      throw new PropylonError(
        "not_found",
        `There is no caller named ${JSON.stringify(name)}. The callers are: ${[...settings.current.callers.keys()].join(", ")}.`,
      );
    const job = { id: "", tools, narrowedTo: null, memory: [], maxCost: null, maxSteps: null, deadline: 0 };
    return { owner: { caller: name, actor }, agent: inJob ? "" : null, job: inJob ? job : null, signal };
  }

  function viewOf(id: string, entry: CallerSettings, signal: AbortSignal): CallerView {
    const { tools, job_tools, models, resources_from, actors = null, memory, hosts, folders, limits } = entry;
    const listed = (inJob: boolean) => calls.list(grantFor(id, "", inJob, signal)).map(({ name }) => String(name));
    const granted = { tools, job_tools, models, resources_from, actors, memory, hosts, folders, limits };
    return { id, ...granted, may_call: listed(false), jobs_may_call: listed(true) };
  }

  return [
    route({
      method: "GET",
      path: "/callers",
      summary: "List the callers, with what each may do",
      role: "auditor",
      returns: z.array(caller),
      handle: async ({ signal }) => [...settings.current.callers].map(([id, entry]) => viewOf(id, entry, signal)),
    }),
    route({
      method: "GET",
      path: "/rule-faults",
      summary: "List the rules whose `once_per` does not fit one of the gateway's own tools",
      role: "auditor",
      returns: z.array(z.string()),
      handle: async () => calls.ruleFaults(),
    }),
    route({
      method: "POST",
      path: "/explain",
      summary: "Say which rule would decide a call, and why. Nothing is called or recorded",
      role: "auditor",
      body: z.strictObject({
        caller: z.string().optional().describe("It may be left out where there is only one."),
        actor: z.string().default(""),
        tool: z.string(),
        arguments: z.custom<JsonObject>(isJsonObject, "must be an object").default({}),
        in_job: z.boolean().default(false).describe("As one of the caller's jobs, under `job_tools`."),
      }),
      returns: explanation,
      async handle({ body, signal }) {
        const [only, ...others] = settings.current.callers.keys();
        const name = body.caller ?? (others.length === 0 ? only : undefined);
        if (name === undefined)
          throw new PropylonError("invalid", `Name the caller: one of ${[only, ...others].join(", ")}.`);
        const grant = grantFor(name, body.actor, body.in_job, signal);
        const call = { name: body.tool, args: body.arguments };
        const own = body.in_job ? agents.get(defaultAgent(agents) ?? "")?.sandboxTool?.(grant, call) : undefined;
        const { verdict, reason, rule = null, explanation } = await calls.explain(grant, call, own);
        // A caller is never told whether a tool is missing or only out of its reach. An operator has to know.
        const list = body.in_job ? "job_tools" : "tools";
        const isCovered = listsTool(settings.current.callers.get(name)?.[list] ?? [], { name: undotted(body.tool) });
        const outOfScope = reason === "unknown_tool" && !isCovered && `callers.${name}.${list} does not cover it.`;
        return { id: body.tool, state: verdict, reason, rule, explanation: outOfScope || explanation };
      },
    }),
  ];
}
