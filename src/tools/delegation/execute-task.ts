import { z } from "zod";
import { answerWith, type Tool, type ToolRequest } from "../../core/index.ts";
import { givenFile, hasOneOf, inputOf, listOfFiles } from "../../jobs/files/inputs.ts";
import { canResume, type Job } from "../../jobs/job.ts";
import { jobFields, limitFields, limitsIn } from "../../jobs/job-fields.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { checkActor, ownTool, withFieldsAt } from "../own-tool.ts";
import { type DelegationParts, type Delegator, filesOf, JOB_MAY_RUN, replayFields, standingOf } from "./delegator.ts";

const { task, session_id, memory_namespaces } = jobFields;
const constraints = limitFields.optional();

// Strict, so that a limit that is misspelt or out of place is refused and never ignored.
const input = z.strictObject({
  task,
  context: z
    .strictObject({
      actor_omni: z.string().describe("The end user. It must be the one in the X-AgentKeys-Actor header."),
      session_id,
      memory_namespaces,
      files: listOfFiles(givenFile.refine(...hasOneOf("text", "base64"))),
    })
    .partial()
    .optional(),
  constraints: constraints.describe("These can only narrow the limits that you already have."),
});

export function executeTask(delegator: Delegator, { settings }: DelegationParts): Tool {
  const { name } = delegator.agent;
  return ownTool({
    ...delegator.tool("execute_task"),
    ifWithheld: JOB_MAY_RUN,
    description: `Hand a task of several steps to the agent ${name}, which works on it with its own tools under limits of time and money. If status is pending or running, the job goes on: get its result from ${name}_check.`,
    annotations: { readOnlyHint: false, openWorldHint: true },
    input,
    listedFor({ owner }, definition) {
      const own = settings.current.callers.get(owner.caller)?.memory ?? [];
      const path = ["inputSchema", "properties", "context", "properties", "memory_namespaces"];
      return withFieldsAt(definition, path, {
        description: `${memory_namespaces.description} Yours: ${own.join(", ") || "none"}.`,
      });
    },
    async run({ task, context, constraints }, request) {
      checkActor(request.grant.owner, context?.actor_omni);
      const accepted = await delegator.accept(request, {
        task,
        sessionId: context?.session_id || undefined,
        files: context?.files?.map(inputOf),
        memory: context?.memory_namespaces,
        ...limitsIn(constraints),
      });
      return answerAtEnd(delegator, request, accepted, replayFields(accepted));
    },
  });
}

export function resumeTask(delegator: Delegator, { jobs }: DelegationParts): Tool {
  return ownTool({
    ...delegator.tool("resume"),
    ifWithheld: JOB_MAY_RUN,
    description:
      "Carry on a job that was interrupted or met a limit, as a new job that knows what was done and does nothing twice.",
    annotations: { readOnlyHint: false, idempotentHint: true, openWorldHint: true },
    input: z.strictObject({
      job_id: z.string().describe("The job's id."),
      constraints: constraints.describe("The new job's own limits, within yours. Unset: the old job's once more."),
    }),
    async run({ job_id, constraints }, request) {
      const old = await delegator.find(request, job_id);
      if (!old) return answerWith({ job_id, status: "unknown" });
      // Where the gateway has resumed it by itself, there is nothing left to ask for.
      const goesOn = !old.id.startsWith(job_id) && !canResume(old);
      const origin = { traceparent: request.grant.traceparent };
      const resumed = goesOn ? old : await jobs.resume(old, limitsIn(constraints), origin);
      const job = await delegator.latest(request, resumed);
      const replayed = job.finishedAt === null ? undefined : { replayed: true, finished_at: job.finishedAt / 1000 };
      return answerAtEnd(delegator, request, job, replayed);
    },
  });
}

async function answerAtEnd(delegator: Delegator, request: ToolRequest, accepted: Job, replay: JsonObject | undefined) {
  const job = await delegator.wait(request, accepted);
  const outlook = await delegator.outlook(request, job);
  const fields = { ...standingOf(job), result: job.result, ...filesOf(job), ...outlook, ...replay };
  return answerWith(fields, delegator.receipt(request, job));
}
