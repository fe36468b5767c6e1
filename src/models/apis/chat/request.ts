import type { BackendSettings } from "../../../config/schema/models.ts";
import { PropylonError } from "../../../core/index.ts";
import type { Json, JsonObject } from "../../../lib/json/index.ts";
import { isJsonObject, mapText, objectsOf, stringifyJson, withDoubles } from "../../../lib/json/index.ts";
import type { ModelRequest } from "../api.ts";
import { sizeOfInput } from "./tokens.ts";

export const MAX_CHOICES = 128;

/** Each names the output limit to some backend, where it would override ours. */
const LIMIT_FIELDS = ["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict"];

/** Each picks another model or server, or buys something that a price per token does not cover. */
const UNMETERED_FIELDS = new Set([
  ...["models", "fallbacks", "context_window_fallbacks", "route", "preset", "api_base", "base_url"],
  ...["best_of", "n_cmpl", "use_beam_search", "prediction", "audio"],
  ...["web_search_options", "search_parameters", "plugins"],
]);
const STANDARD_TIERS: readonly Json[] = ["auto", "default", "flex"];
const REWRITTEN = new Set(["model", "messages", "stream_options", ...LIMIT_FIELDS]);

export function parseChatRequest(body: JsonObject, redact: (text: string) => string): Omit<ModelRequest, "api"> {
  const { messages, tools } = body;
  const stream = body.stream ?? false;
  if (!Array.isArray(messages) || messages.length === 0 || !messages.every(isJsonObject))
    throw invalid("`messages` must be a list of one or more messages.");
  // A backend that reads "true" as true would stream, past a meter that expects one JSON body.
  if (typeof stream !== "boolean") throw invalid("`stream` must be true or false.");
  const choices = countIn(body, "n") ?? 1;
  if (choices > MAX_CHOICES) throw invalid(`\`n\` must be at most ${MAX_CHOICES}.`);
  refuseUnmetered(body);

  // Backends refuse an empty list of tools, and a choice among none.
  const idle = Array.isArray(tools) && tools.length === 0 ? ["tools", "tool_choice", "parallel_tool_calls"] : [];
  const fields = Object.fromEntries(Object.entries(body).filter(([key]) => !REWRITTEN.has(key) && !idle.includes(key)));
  const options = isJsonObject(body.stream_options) ? body.stream_options : {};
  const stream_options = stream ? { ...options, include_usage: true } : undefined;
  const sent = mapText({ messages, ...fields, stream_options }, redact);
  const text = stringifyJson(sent);
  const limits = LIMIT_FIELDS.flatMap((field) => countIn(body, field) ?? []);

  return {
    messages,
    promptLength: Math.max(
      0,
      messages.findIndex(({ role }) => role !== "system" && role !== "developer"),
    ),
    fields,
    stream,
    // We always ask for usage. A client that did not would stumble over a chunk with no choices.
    wants: (chunk) => options.include_usage === true || !chunk.usage || objectsOf(chunk.choices).length > 0,
    choices,
    maxTokens: limits.length > 0 ? Math.min(...limits) : undefined,
    input: sizeOfInput(sent),
    textFor: (backend, maxTokens) =>
      `{"model":${JSON.stringify(backend.model)},"${limitFieldFor(backend, body)}":${maxTokens},${text.slice(1)}`,
  };
}

const invalid = (message: string) => new PropylonError("invalid", `${message} No model was called.`);

function countIn(body: JsonObject, field: string): number | undefined {
  const value = withDoubles(body[field] ?? null);
  // Local servers take -1 for "no limit".
  if (value === null || (value === -1 && field !== "n")) return undefined;
  if (typeof value === "number" && Number.isInteger(value) && value >= 1) return value;
  throw invalid(`\`${field}\` must be a whole number, 1 or more.`);
}

function refuseUnmetered(body: JsonObject): void {
  const { service_tier, tools } = body;
  const field = Object.keys(body).find((key) => UNMETERED_FIELDS.has(key) && body[key] !== null);
  if (field) throw invalid(`\`${field}\` can change what a call costs in ways that are not metered. Leave it out.`);
  if (service_tier && !STANDARD_TIERS.includes(service_tier))
    throw invalid(`\`service_tier\` must be one of ${STANDARD_TIERS.join(", ")}: other tiers have other prices.`);
  const isHosted = (tool: Json) => isJsonObject(tool) && tool.type !== "function" && tool.type !== "custom";
  if (Array.isArray(tools) && tools.some(isHosted))
    throw invalid("Each of `tools` must have the type `function`: what a backend runs by itself is not metered.");
}

/** OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor. */
function limitFieldFor({ url, max_tokens_field }: BackendSettings, body: JsonObject): string {
  if (max_tokens_field) return max_tokens_field;
  const isOpenAi = /^https:\/\/(api\.openai\.com|[\w-]+\.openai\.azure\.com)\//.test(url);
  return isOpenAi || (body.max_completion_tokens && !body.max_tokens) ? "max_completion_tokens" : "max_tokens";
}
