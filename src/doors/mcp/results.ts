import { VERSION } from "../../config/version.ts";
import { META } from "../../contracts/mcp.ts";
import { merge } from "../../contracts/merge.ts";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../json/value.ts";
import type { Era } from "./revision.ts";

export const SERVER_INFO = { name: "propylon", title: "Propylon", version: VERSION };

const OUR_META = { [META.serverInfo]: SERVER_INFO };

const CACHEABLE = new Set([
  "server/discover",
  "tools/list",
  "prompts/list",
  "resources/list",
  "resources/templates/list",
  "resources/read",
]);

/** A result from a server of either era, as JSON text for a client of `era`. */
export function encodeResult(era: Era, method: string, result: JsonObject): string {
  return stringifyJson(era === "modern" ? forModern(method, result) : forLegacy(result));
}

function forModern(method: string, result: JsonObject): JsonObject {
  const { resultType = "complete", _meta } = result;
  // Whatever the server said: an answer depends on who asks, and one served from a cache would be on no record.
  const caching = resultType === "complete" && CACHEABLE.has(method) && { ttlMs: 0, cacheScope: "private" };
  const meta = isJsonObject(_meta) ? merge(_meta, OUR_META) : OUR_META;
  return merge(result, { resultType, ...caching, _meta: meta });
}

function forLegacy(result: JsonObject): JsonObject {
  const { structuredContent: content, _meta, resultType: _type, ttlMs: _ttl, cacheScope: _scope, ...rest } = result;
  // Old clients throw on structured content that is not an object.
  const structuredContent = content === undefined || isJsonObject(content) ? content : { result: content };
  return Object.assign(rest, { structuredContent, _meta: withoutServerInfo(_meta) });
}

function withoutServerInfo(meta: Json | undefined): Json | undefined {
  if (!isJsonObject(meta) || !(META.serverInfo in meta)) return meta;
  const { [META.serverInfo]: _server, ...rest } = meta;
  return Object.keys(rest).length > 0 ? rest : undefined;
}

/** Returns a function that gives the text of a `tools/list` result, made once for each list and era. */
export function createToolLister(): (era: Era, tools: readonly JsonObject[]) => string {
  const texts = { modern: new WeakMap<object, string>(), legacy: new WeakMap<object, string>() };
  return (era, tools) => {
    let text = texts[era].get(tools);
    if (text === undefined) {
      text = encodeResult(era, "tools/list", { tools: tools.map((tool) => toolFor(era, tool)) });
      texts[era].set(tools, text);
    }
    return text;
  };
}

function toolFor(era: Era, tool: JsonObject): JsonObject {
  if (era === "modern") return { ...tool, execution: undefined };
  // One output schema that is not of an object would make an old client throw away the whole list.
  return isJsonObject(tool.outputSchema) && tool.outputSchema.type === "object"
    ? tool
    : { ...tool, outputSchema: undefined };
}
