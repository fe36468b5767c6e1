import { z } from "zod";
import { amount, anyText, block, flag, httpUrl, names, text } from "./fields.ts";

export const server = block({
  url: httpUrl.optional().describe("An HTTP server's endpoint."),
  headers: z
    .record(z.string(), anyText)
    .default({})
    .describe("Sent with every request. `{actor}` stands for the call's actor."),
  command: text.optional().describe("A stdio server's program."),
  args: z.array(anyText).default([]).describe("Its arguments."),
  env: z.record(z.string(), anyText).default({}).describe("Its environment, beside a short allowlist such as PATH."),
  prefix: anyText.optional().describe("Put before each tool's name. Unset: the server's name and `_`; \"\" for none."),
  read_only: names.optional().describe("Its reads, by the server's own names. Unset, the pinned readOnlyHint decides."),
  idempotency: z
    .union([z.literal("meta"), block({ argument: text })], { error: "must be `meta`, or { argument: NAME }." })
    .optional()
    .describe("Where it takes an idempotency key that it honours. Unset, a write is never resent."),
  price: z.record(z.string(), amount).default({}).describe("USD a call, by the server's own names."),
  trust_changes: flag.default(false).describe("Accept new and changed tools without `tools accept`."),
}).refine((entry) => (entry.url === undefined) !== (entry.command === undefined), "needs either `url` or `command`.");

export type ServerSettings = z.output<typeof server>;
