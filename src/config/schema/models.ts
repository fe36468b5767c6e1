import { z } from "zod";
import { amount, anyText, baseUrl, block, count, text } from "./fields.ts";

const rates = block({
  input: amount.describe("USD per million input tokens."),
  output: amount.describe("USD per million output tokens."),
  cached_input: amount.optional().describe("USD per million input tokens that the backend reports as cached."),
});

const price = z.union([z.literal("free"), rates], {
  error: "must be `free`, or { input: N, output: N } in USD per million tokens.",
});

const backend = block({
  url: baseUrl.describe("An OpenAI-compatible base URL, usually ending in /v1."),
  model: text.describe("The model's name at that backend."),
  api_key: anyText.optional().describe("Sent as a bearer token."),
  price: price.optional().describe("`free`, or USD per million tokens. Unset, a list of public prices is consulted."),
  max_tokens_field: z
    .enum(["max_tokens", "max_completion_tokens"])
    .optional()
    .describe("The request field that limits its output. Unset: the second for OpenAI and Azure, else the client's."),
});

export const model = block({
  context_length: count.default(128_000).describe("The context window, in tokens. Hermes needs 64,000 or more."),
  max_output_tokens: count.default(16_384).describe("The most that one call may produce."),
  backends: z.array(backend).min(1, "needs at least one backend.").describe("In failover order."),
});

export type ModelSettings = z.output<typeof model>;
export type BackendSettings = z.output<typeof backend>;
