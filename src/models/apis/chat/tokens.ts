import type { Json, JsonObject } from "../../../lib/json/index.ts";
import { isJsonObject, objectOf, objectsOf, stringifyJson, withDoubles } from "../../../lib/json/index.ts";
import { estimateTokens } from "../../estimate-tokens.ts";
import type { Tokens } from "../../prices.ts";
import type { ModelRequest } from "../api.ts";

const TOKENS_PER_IMAGE = 1600;
// No call uses so many, and sums of larger numbers would stop being exact.
const MAX_TOKENS = 1e9;

/** An image costs about the same as a link and as a megabyte of base64, so it is counted apart from the text. */
export function sizeOfInput({ messages, ...fields }: JsonObject): ModelRequest["input"] {
  let [likely, most] = [0, 0];
  function count(value: Json | undefined): void {
    if (Array.isArray(value)) value.forEach(count);
    else if (isJsonObject(value))
      for (const [key, item] of Object.entries(value)) count(item === undefined ? [] : [`${key}:`, item]);
    else if (value !== undefined) {
      const text = typeof value === "string" ? value : stringifyJson(value);
      likely += estimateTokens(text);
      most += Buffer.byteLength(text);
    }
  }
  count(fields);
  let images = 0;
  for (const { content, ...message } of objectsOf(messages)) {
    const parts = Array.isArray(content) ? content : [content];
    const texts = parts.filter((part) => objectOf(part).type !== "image_url");
    images += parts.length - texts.length;
    count({ ...message, content: texts });
  }
  return { likely: likely + images * TOKENS_PER_IMAGE, most: most + images * TOKENS_PER_IMAGE };
}

/** A backend's `usage`, if it has the right form. Servers that do not count send zeros. */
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
  return typeof count === "number" && Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS ? count : undefined;
}
