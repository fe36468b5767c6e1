import { z } from "zod";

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
