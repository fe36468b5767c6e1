import { objectOf, objectsOf } from "../json/shapes.ts";
import { isJsonObject, type Json, withDoubles } from "../json/value.ts";
import type { Tokens } from "./prices.ts";

// On the high side for English, and about right for code and for Chinese.
const BYTES_PER_TOKEN = 3;
const TOKENS_PER_IMAGE = 1600;
// No call uses so many, and sums of larger numbers would stop being exact.
const MOST_TOKENS = 1e9;

export const estimateTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);

/** What to add to an estimate by size, since an image costs about the same as a link and as a megabyte of base64. */
export function mediaCorrection(messages: readonly Json[]): number {
  let correction = 0;
  for (const { content } of objectsOf(messages)) {
    for (const { type, image_url } of objectsOf(content)) {
      if (type !== "image_url" || !isJsonObject(image_url) || typeof image_url.url !== "string") continue;
      correction += TOKENS_PER_IMAGE - estimateTokens(image_url.url.length);
    }
  }
  return correction;
}

/** A backend's `usage`; undefined unless it can be believed. Servers that do not count send zeros. */
export function reportedTokens(usage: Json | undefined): Tokens | undefined {
  if (!isJsonObject(usage)) return undefined;
  const input = countOf(usage.prompt_tokens);
  const visible = countOf(usage.completion_tokens);
  if (input === undefined || visible === undefined || input + visible === 0) return undefined;
  const details = objectOf(usage.prompt_tokens_details);
  return {
    input,
    cached: Math.min(input, countOf(details.cached_tokens) ?? 0),
    // Some backends bill reasoning as output, and count it only in the total.
    output: Math.max(visible, (countOf(usage.total_tokens) ?? 0) - input),
  };
}

function countOf(value: Json = null): number | undefined {
  const count = withDoubles(value);
  return typeof count === "number" && Number.isInteger(count) && count >= 0 && count <= MOST_TOKENS ? count : undefined;
}
