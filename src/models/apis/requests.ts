// What the APIs share in reading a client's request.
import { PropylonError } from "../../core/index.ts";
import { isJsonObject, type Json, type JsonObject, objectOf, withDoubles } from "../../lib/json/index.ts";

const REFERENCES = ["$ref", "$dynamicRef", "$recursiveRef"];

export const INLINE_PICTURE = /^data:(image\/(?:png|jpeg|gif|webp));base64,/;

export const invalid = (message: string) => new PropylonError("invalid", `${message} No model was called.`);

export const pick = (value: Json | undefined, keys: readonly string[]): JsonObject =>
  Object.fromEntries(Object.entries(objectOf(value)).filter(([key]) => keys.includes(key)));

export const omit = (value: Json | undefined, keys: readonly string[]): JsonObject =>
  Object.fromEntries(Object.entries(objectOf(value)).filter(([key]) => !keys.includes(key)));

export function objectsIn(body: JsonObject, field: string): readonly JsonObject[] {
  const list = body[field];
  if (Array.isArray(list) && list.length > 0 && list.every(isJsonObject)) return list;
  throw invalid(`\`${field}\` must be a list of one or more messages.`);
}

export function isStreamed({ stream }: JsonObject): boolean {
  // A backend that reads "true" as true would stream, past a meter that expects one JSON body.
  if (typeof (stream ?? false) !== "boolean") throw invalid("`stream` must be true or false.");
  return stream === true;
}

export function countIn(body: JsonObject, field: string): number | undefined {
  const value = withDoubles(body[field] ?? null);
  // Local servers take -1 for "no limit".
  if (value === null || (value === -1 && field !== "n")) return undefined;
  if (typeof value === "number" && Number.isInteger(value) && value >= 1) return value;
  throw invalid(`\`${field}\` must be a whole number, 1 or more.`);
}

/** Each names the output limit to some backend, where it would override ours. */
export const LIMIT_FIELDS = ["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict"];

export function limitIn(body: JsonObject): number | undefined {
  const limits = LIMIT_FIELDS.flatMap((field) => countIn(body, field) ?? []);
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

/** Each picks another model or server, or buys something that a price per token does not cover. Servers share them among their APIs. */
const UNMETERED = [
  ...["models", "fallbacks", "context_window_fallbacks", "route", "preset", "api_base", "base_url"],
  ...["best_of", "n_cmpl", "use_beam_search", "prediction", "audio"],
  ...["web_search_options", "search_parameters", "plugins"],
];
const STANDARD_TIERS: readonly Json[] = ["auto", "default", "flex", "standard_only"];

export function refuseUnmetered(body: JsonObject, more: readonly string[] = []): void {
  const field = [...UNMETERED, ...more].find((key) => body[key] !== undefined && body[key] !== null);
  if (field) throw unmetered(field);
  if (body.service_tier && !STANDARD_TIERS.includes(body.service_tier))
    throw invalid(`\`service_tier\` must be one of ${STANDARD_TIERS.join(", ")}: other tiers have other prices.`);
  if ((objectOf(body.prompt_cache_options).ttl ?? "30m") !== "30m") throw unmetered("prompt_cache_options.ttl");
}

export const unmetered = (field: string) =>
  invalid(`\`${field}\` can change what a call costs in ways that are not metered. Leave it out.`);

export const hostedTool = () =>
  invalid("Each of `tools` must be one that the client runs: what a backend runs by itself is not metered.");

/** A validator may fetch a schema that is referred to. Without the reference, that part of a schema takes any value. */
export function withLocalReferences(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(withLocalReferences);
  if (!isJsonObject(schema)) return schema;
  const isRemote = (key: string, value: Json | undefined) =>
    REFERENCES.includes(key) && typeof value === "string" && !value.startsWith("#");
  return Object.fromEntries(
    Object.entries(schema).flatMap(([key, value]) =>
      value === undefined || isRemote(key, value) ? [] : [[key, withLocalReferences(value)]],
    ),
  );
}

/** Whether a `cache_control` anywhere in there asks for an hour. */
export function asksLongCache(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.some(asksLongCache);
  if (!isJsonObject(value)) return false;
  const { cache_control, system, tools, messages, content } = value;
  return objectOf(cache_control).ttl === "1h" || [system, tools, messages, content].some(asksLongCache);
}

export const bearerHeaders = (key: string | undefined): Record<string, string> =>
  key ? { authorization: `Bearer ${key}` } : {};

/** Some providers fetch a URL that stands in a file's place. */
export const isInline = (data: Json | undefined): boolean =>
  typeof data === "string" && /^(data:|[\w+/]{16})/.test(data);

export const unsizedFile = () =>
  invalid(
    "A file that is named by a URL or an id has no size that we can see, so its cost cannot be bounded. Send its content.",
  );

export const onlyTextAndPictures = () =>
  invalid("From a sandbox, a message may hold only text, and PNG, JPEG, GIF or WebP pictures as data: URLs or base64.");
