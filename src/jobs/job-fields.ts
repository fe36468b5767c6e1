import { z } from "zod";
import type { AskedLimits } from "./job-service.ts";

const name = z.string().min(1).max(200);

/** The parts of a request for a job, as the delegating tools and `/api` both take them. */
export const jobFields = {
  task: z
    .string()
    .refine((task) => task.trim() !== "", "must say what to do")
    .describe("What to do, with all that the agent needs to know: it cannot see your conversation."),
  session_id: z
    .string()
    .max(256)
    .describe("Any name. Jobs that share it carry one conversation on, one after another."),
  memory_namespaces: z
    .array(name)
    .max(100)
    .describe("The memory that the job may read and write. Unset: all of yours."),
  max_duration_s: z.number().positive().describe("Seconds from now, queueing and approvals included."),
  max_cost_usd: z.number().min(0).describe("US dollars, for model calls and priced tools."),
  tools_allowed: z.array(name).max(1000).describe("The only tools that the job may call. `*` is a wildcard."),
};

const { max_duration_s, max_cost_usd, tools_allowed } = jobFields;

/** Strict, so that a limit that is misspelt is refused and never ignored. */
export const limitFields = z.strictObject({ max_duration_s, max_cost_usd, tools_allowed }).partial();

export const limitsIn = (given: z.output<typeof limitFields> = {}): AskedLimits => ({
  maxSeconds: given.max_duration_s,
  maxUsd: given.max_cost_usd,
  tools: given.tools_allowed,
});
