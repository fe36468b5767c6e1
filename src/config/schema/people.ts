import { z } from "zod";
import { ROLES } from "../../core/index.ts";
import { amount, block, count, flag, names, seconds, text, token, toolNames } from "./fields.ts";
import { matrixPin } from "./matrix.ts";
import { folders, hosts } from "./sandbox.ts";

const limits = block({
  job_usd: amount.default(1).describe("The most that one job may cost."),
  job_seconds: seconds
    .default(1800)
    .describe("The longest that one job may take, from acceptance, less its waits for a person."),
  job_steps: count.default(90).describe("The most model calls in one job."),
  wait_seconds: amount.default(50).describe("How long a call waits before it returns an id to check on."),
  calls_per_minute: count.default(1200).describe("Calls a minute, its jobs' tool calls included."),
  day_usd: amount.optional().describe("The most that it may spend in a UTC day."),
  actor_day_usd: amount.optional().describe("The most that each of its actors may spend in a UTC day."),
  day_tokens: count
    .optional()
    .describe("The most tokens, in and out, that it may use in a UTC day. It bounds models that cost no money."),
  jobs_at_once: count
    .optional()
    .describe(
      "Its running jobs on one agent. Unset: the lanes minus 1 and at least 1, on each replica; 4 on an agent without lanes.",
    ),
});

export const caller = block({
  token: token.optional().describe("A bearer token of 32 characters or more."),
  access: names.default([]).describe("Cloudflare Access service token names, or emails, that sign in as this caller."),
  tools: toolNames.default([]).describe("What it may call itself."),
  job_tools: toolNames.optional().describe("What its jobs may call. Unset: `tools`. Never a delegating tool."),
  models: names.default([]).describe("What it may ask of /v1."),
  resources_from: names.default([]).describe("Servers whose resources and prompts it sees."),
  actors: names
    .optional()
    .describe("Set, X-AgentKeys-Actor is required and must match. Unset, naming an actor is refused."),
  memory: names.default([]).describe("Memory namespaces."),
  hosts: hosts.default([]).describe("What its sandboxed jobs reach without asking. No port means 80 and 443."),
  folders: folders.default({}).describe("Folders that its sandboxed jobs see, read-only, at /folders/NAME."),
  instructions: text.optional().describe("Given to each of its jobs."),
  errors_as_results: flag
    .default(false)
    .describe("For hosts that mishandle isError. Such a caller is shown no outputSchema."),
  limits: limits.prefault({}),
}).transform((entry) => ({ ...entry, job_tools: entry.job_tools ?? entry.tools }));

export const operator = block({
  token: token.optional().describe("A bearer token of 32 characters or more."),
  role: z.enum(ROLES).describe("An admin does everything, an approver decides, an auditor reads."),
  email: text.optional().describe("Signs in through OIDC or Cloudflare Access."),
  matrix: matrixPin.optional().describe("The Matrix account, and its pinned master key."),
});

export type CallerSettings = z.output<typeof caller>;
