// What differs between the revisions of MCP, as a client sees it.

import { VERSION } from "../../config/version.ts";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../lib/json/index.ts";
import { merge } from "../../lib/merge.ts";
import { encodeHeader, headersFor, META, MODERN_REVISION } from "../protocol.ts";
import type { RpcReply, RpcRequest } from "./rpc.ts";

export const LEGACY = "2025-11-25";
export const CLIENT_INFO = { name: "propylon", version: VERSION };

/** Each request stands alone. It carries the caller's own capabilities, since the caller answers any `input_required`. */
export function inModern(request: RpcRequest, mirrored?: Readonly<Record<string, string>>): RpcRequest {
  const { method, params } = request;
  const _meta = {
    [META.capabilities]: {},
    ...params._meta,
    [META.version]: MODERN_REVISION,
    [META.clientInfo]: CLIENT_INFO,
  };
  const headers = merge(request.headers, { ...mirrored, ...headersFor(MODERN_REVISION, method, params) });
  return merge(request, { params: merge(params, { _meta }), headers });
}

/** A server that speaks both revisions would take a caller's envelope to mean the new one. */
export function inLegacy(request: RpcRequest): RpcRequest {
  const { _meta: meta, ...params } = request.params;
  if (meta === undefined) return request;
  const {
    [META.version]: _version,
    [META.clientInfo]: _client,
    [META.capabilities]: _can,
    [META.logLevel]: _level,
    ..._meta
  } = meta;
  return { ...request, params: isEmpty(_meta) ? params : merge(params, { _meta }) };
}

/** Takes off what the new revision stamps on each result, so that a caller cannot tell which one a server speaks. */
export function fromModern(reply: RpcReply): RpcReply {
  if (reply.kind !== "answered") return reply;
  const { resultType, _meta: meta, ...rest } = reply.result;
  const { [META.serverInfo]: _server, ..._meta } = isJsonObject(meta) ? meta : {};
  const result = { ...rest, ...(resultType !== "complete" && { resultType }), ...(!isEmpty(_meta) && { _meta }) };
  return { kind: "answered", result };
}

/** The `Mcp-Param-…` headers that a tool's schema asks for with `x-mcp-header`. A server refuses a call without them. */
export function mirrorArguments(
  schema: Json | undefined,
  value: Json | undefined,
  headers: Record<string, string> = {},
) {
  if (!isJsonObject(schema) || value === undefined || value === null) return headers;
  const name = schema["x-mcp-header"];
  if (isJsonObject(value) && isJsonObject(schema.properties)) {
    for (const key of Object.keys(value)) mirrorArguments(schema.properties[key], value[key], headers);
  } else if (typeof name === "string" && (typeof value !== "object" || value instanceof ExactNumber)) {
    headers[`mcp-param-${name.toLowerCase()}`] = encodeHeader(
      value instanceof ExactNumber ? value.digits : String(value),
    );
  }
  return headers;
}

const isEmpty = (object: JsonObject) => Object.values(object).every((value) => value === undefined);
