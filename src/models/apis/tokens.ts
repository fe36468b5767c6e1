import { type Nanos, toNanos } from "../../core/index.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import { isJsonObject, objectOf, stringifyJson, textOf, withDoubles } from "../../lib/json/index.ts";
import { estimateTokens } from "../estimate-tokens.ts";
import type { Tokens } from "../prices.ts";

const TOKENS_PER_IMAGE = 1600;
const IMAGE = /^(image|image_url|input_image|computer_screenshot)$/;
/** Encrypted reasoning and files are base64, which a provider unpacks before it counts. */
const PACKED = /^(encrypted_content|signature|data|file_data)$/;
const HOLDS_PARTS = /^(content|output|source|reasoning_details)$/;
const CHARACTERS_PER_TOKEN = 4;
// No call uses so many, and sums of larger numbers would stop being exact.
const MAX_TOKENS = 1e9;

/** A request's input tokens: about the least that its text can be, an estimate, and the most that any tokenizer could count. */
export interface InputSize {
  readonly least: number;
  readonly likely: number;
  readonly most: number;
}

/** An image costs about the same as a link and as a megabyte of base64, so it is counted apart from the text. */
export function sizeOfInput(messages: readonly Json[], fields: JsonObject): InputSize {
  let [least, likely, most] = [0, 0, 0];
  function add(tokens: number, atMost: number): void {
    likely += tokens;
    most += atMost;
  }
  function count(value: Json | undefined): void {
    if (Array.isArray(value)) value.forEach(count);
    else if (isJsonObject(value))
      for (const [key, item] of Object.entries(value)) count(item === undefined ? [] : [`${key}:`, item]);
    else if (value !== undefined) {
      const text = typeof value === "string" ? value : stringifyJson(value);
      const tokens = estimateTokens(text);
      least += Math.min(tokens, text.length / CHARACTERS_PER_TOKEN);
      add(tokens, Buffer.byteLength(text));
    }
  }
  function countPart(part: Json | undefined): void {
    if (Array.isArray(part)) part.forEach(countPart);
    else if (!isJsonObject(part)) count(part);
    else if (IMAGE.test(textOf(part.type)) && part.role === undefined) add(TOKENS_PER_IMAGE, TOKENS_PER_IMAGE);
    else
      for (const [key, item] of Object.entries(part)) {
        if (item === undefined) continue;
        count(`${key}:`);
        if (HOLDS_PARTS.test(key)) countPart(item);
        else if (typeof item !== "string" || part.type === "text" || !PACKED.test(key)) count(item);
        else add(Math.ceil(item.length / CHARACTERS_PER_TOKEN), item.length);
      }
  }
  count(fields);
  countPart(messages);
  return { least, likely, most };
}

/** The fields of `usage` that hold a bill, in any API. */
export const BILL_FIELDS = ["cost", "cost_details", "is_byok"];

/** What a backend says that a call used. `cost` is its own bill, which OpenRouter and some proxies give. */
export interface Usage extends Required<Tokens> {
  readonly cost?: Nanos;
}

/** A chat completion's `usage`, if it has the right form. Servers that do not count send zeros. */
export function reportedUsage(usage: Json | undefined): Usage | undefined {
  if (!isJsonObject(usage)) return undefined;
  const input = countOf(usage.prompt_tokens);
  const visible = countOf(usage.completion_tokens);
  if (input === undefined || visible === undefined || input + visible === 0) return undefined;
  const details = objectOf(usage.prompt_tokens_details);
  // The other spellings are DeepSeek's, Kimi's and LiteLLM's.
  const read = details.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens;
  const cached = Math.min(input, countOf(read) ?? 0);
  const written = Math.min(
    input - cached,
    countOf(details.cache_write_tokens ?? usage.cache_creation_input_tokens) ?? 0,
  );
  // With a key of the user's own, OpenRouter's `cost` is only its fee.
  const upstream = usage.is_byok === true ? objectOf(usage.cost_details).upstream_inference_cost : 0;
  const cost = nanosOf(usage.cost) + nanosOf(upstream);
  return {
    input,
    cached,
    written,
    writtenLong: Math.min(written, countOf(details.cache_write_1h_tokens) ?? 0),
    // Some backends bill reasoning as output, and count it only in the total.
    output: Math.max(visible, (countOf(usage.total_tokens) ?? 0) - input),
    // A proxy that does not know a price says zero.
    ...(cost > 0 && { cost }),
  };
}

export function countOf(value: Json = null): number | undefined {
  const count = withDoubles(value);
  return typeof count === "number" && Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS ? count : undefined;
}

function nanosOf(value: Json = null): Nanos {
  const usd = withDoubles(value);
  return typeof usd === "number" && usd > 0 ? toNanos(Math.min(usd, 1e6)) : 0;
}
