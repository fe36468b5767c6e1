import { z } from "zod";
import { defaultAgent } from "../../../../config/schema/agents.ts";
import type { Settings } from "../../../../config/settings.ts";
import { PropylonError } from "../../../../core/index.ts";
import { jobFields } from "../../../../jobs/job-fields.ts";
import type { JobRequest } from "../../../../jobs/job-service.ts";
import { admits } from "../../../../lib/text/wildcard.ts";
import { listsTool } from "../../../../policy/scope.ts";
import { requestId } from "../../route.ts";

export const startBody = z
  .strictObject({
    ...jobFields,
    request_id: requestId,
    agent: z.string().describe("Unset: `hermes`, or else the first agent."),
    caller: z.string().describe("Whose limits, tools and money it uses. Unset: the first that may delegate."),
    actor: z
      .string()
      .regex(/^[\x20-\x7e]{0,200}$/, "must be up to 200 printable ASCII characters")
      .describe("The end user, for a caller that has `actors`."),
  })
  .partial()
  .extend({ task: jobFields.task });

/** The request that an admin makes in a caller's name. */
export function requestOf(body: z.output<typeof startBody>, { agents, callers }: Settings): JobRequest {
  const agent = body.agent ?? defaultAgent(agents);
  if (agent === undefined || !agents.has(agent)) throw noSuch("agent", agent, agents);
  const delegates = [...callers].find(([, { tools }]) => listsTool(tools, { name: `${agent}_execute_task` }));
  const caller = body.caller ?? (delegates ?? [...callers][0])?.[0];
  const entry = caller === undefined ? undefined : callers.get(caller);
  if (caller === undefined || !entry) throw noSuch("caller", caller, callers);

  const actor = body.actor ?? "";
  if (entry.actors ? !(actor && admits(entry.actors, actor)) : actor) {
    const rule = entry.actors ? `needs an actor that matches ${entry.actors.join(", ")}` : "takes no actor";
    throw new PropylonError("invalid", `No job was started: ${caller} ${rule} (callers.${caller}.actors).`);
  }
  return {
    agent,
    owner: { caller, actor },
    task: body.task,
    sessionId: body.session_id || undefined,
    memory: body.memory_namespaces,
    maxSeconds: body.max_duration_s,
    maxUsd: body.max_cost_usd,
    tools: body.tools_allowed,
  };
}

function noSuch(kind: string, name: string | undefined, known: ReadonlyMap<string, unknown>): PropylonError {
  const problem =
    known.size === 0
      ? `the settings have no ${kind}. Add one under \`${kind}s\`.`
      : `there is no ${kind} "${name}". Choose from: ${[...known.keys()].join(", ")}.`;
  return new PropylonError("invalid", `No job was started: ${problem}`);
}
