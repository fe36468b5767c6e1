import { z } from "zod";
import { amount, block, flag, httpUrl, text } from "./fields.ts";

export const schedule = block({
  cron: text.describe('When it runs, such as "0 8 * * *".'),
  timezone: text.optional().describe("The time zone of `cron`, such as Europe/Lisbon."),
  caller: text.describe("Whose job each tick is."),
  actor: text.optional().describe("The end user, for a caller with `actors`."),
  agent: text.optional().describe("The agent that runs it. Unset: the default one."),
  task: text.describe("What each job is asked."),
  max_cost_usd: amount.optional().describe("The most that one job may cost. Unset: the caller's `job_usd`."),
  deliver: z
    .array(z.union([z.literal("telegram"), block({ url: httpUrl })]))
    .default([])
    .describe("Where each result or failure goes: `telegram`, or `{url}`."),
  paused: flag.default(false).describe("It starts out paused."),
});
