import { z } from "zod";
import { answerWith, type Tool } from "../../core/index.ts";
import { givenFile, hasOneOf, inputOf, listOfFiles } from "../../jobs/files/inputs.ts";
import { jobFields } from "../../jobs/job-fields.ts";
import { checkActor, ownTool, withFieldsAt } from "../own-tool.ts";
import { type DelegationParts, type Delegator, filesOf, JOB_MAY_RUN, replayFields, standingOf } from "./delegator.ts";

const { task, session_id, memory_namespaces, max_duration_s, max_cost_usd, tools_allowed } = jobFields;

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
  constraints: z
    .strictObject({ max_duration_s, max_cost_usd, tools_allowed })
    .partial()
    .optional()
    .describe("These can only narrow the limits that you already have."),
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
        maxSeconds: constraints?.max_duration_s,
        maxUsd: constraints?.max_cost_usd,
        tools: constraints?.tools_allowed,
      });
      const job = await delegator.wait(request, accepted);
      return answerWith(
        {
          ...standingOf(job),
          result: job.result,
          ...filesOf(job),
          ...(await delegator.outlook(job)),
          ...replayFields(accepted),
        },
        delegator.receipt(request, job),
      );
    },
  });
}
