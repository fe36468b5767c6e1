import { z } from "zod";
import { answerWith, type Tool } from "../../contracts/tool-source.ts";
import { isOpen } from "../../jobs/job.ts";
import { jobFields } from "../../jobs/job-fields.ts";
import { ownTool } from "../own-tool.ts";
import { type Desk, failureOf, JOB_MAY_RUN, replayFields } from "./desk.ts";

/** hermes-agent-bridge's `ask`: `{reply}`, or `{error}` as an ordinary result. It is listed even when there is no agent. */
export function ask(desk: Desk | undefined): Tool {
  return ownTool({
    name: "ask",
    server: desk?.agent.name ?? "ask",
    effect: "read",
    reach: "direct",
    ifWithheld: JOB_MAY_RUN,
    description: "Ask the agent a question, and get its reply.",
    annotations: { readOnlyHint: false, openWorldHint: true },
    input: z.object({
      prompt: jobFields.task,
      // Never passed on: in Hermes a model's name chooses a lane's key.
      model: z.string().default("").describe("Ignored. The gateway's settings choose the model."),
    }),
    async run({ prompt }, request) {
      if (!desk) return answerWith({ error: "ask is disabled: this gateway has no agent." });
      await desk.agent.retry();
      const { state, detail } = desk.agent.health();
      if (state === "down") {
        return answerWith({ error: `ask is disabled: ${desk.agent.name} is down${detail ? ` (${detail})` : ""}.` });
      }
      const accepted = await desk.accept(request, { task: prompt });
      const job = await desk.wait(request, accepted);
      if (isOpen(job)) return answerWith({ job_id: job.id, status: job.state, ...(await desk.outlook(job)) });
      if (job.state === "completed")
        return answerWith({ reply: job.result, ...replayFields(accepted) }, desk.receipt(request, job));
      // An agent checks its health as soon as a job fails, so this job may be the one that found it gone.
      const lead = desk.agent.health().state === "down" ? `ask is disabled: ${desk.agent.name} is down. ` : "";
      return answerWith({ error: lead + failureOf(job), ...replayFields(accepted) }, desk.receipt(request, job));
    },
  });
}
