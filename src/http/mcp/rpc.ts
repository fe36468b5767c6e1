import type { RpcError } from "../../core/index.ts";
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../../lib/json/index.ts";
import { CODES } from "../../mcp/protocol.ts";

export type RequestId = string | number | ExactNumber;

/** A request, or without an id a notification. */
export interface Message {
  readonly id: RequestId | undefined;
  readonly method: string;
  readonly params: JsonObject;
  readonly meta: JsonObject;
}

/** A message that is turned away before it reaches the path of a call. */
export class RpcRejection extends Error {
  readonly status: number;
  readonly error: RpcError;

  constructor(status: number, code: number, message: string, data?: Json) {
    super(message);
    this.status = status;
    this.error = { code, message, data };
  }
}

export function isRequestId(id: unknown): id is RequestId {
  if (id instanceof ExactNumber) return /^-?\d+$/.test(id.digits);
  return typeof id === "string" || Number.isInteger(id);
}

/** The id to answer under, even when the rest of the message is no good. */
export function idOf(value: unknown): RequestId | null {
  const id = isJsonObject(value) ? value.id : null;
  return typeof id === "string" || typeof id === "number" || id instanceof ExactNumber ? id : null;
}

/** Reads one JSON-RPC message. A response gives null: we ask clients nothing, so none is awaited. */
export function readMessage(value: Json): Message | null {
  if (!isJsonObject(value) || value.jsonrpc !== "2.0") throw invalid('it must be an object with "jsonrpc": "2.0"');
  const { id, method, params = {} } = value;
  if (method === undefined && (value.result !== undefined || isJsonObject(value.error))) return null;
  if (typeof method !== "string") throw invalid("its method must be a string");
  if (id !== undefined && !isRequestId(id)) throw invalid("its id must be a string or an integer");
  if (!isJsonObject(params)) throw invalid("its params must be an object");
  const { _meta: meta = {} } = params;
  if (!isJsonObject(meta)) throw invalid("its params._meta must be an object");
  return { id, method, params, meta };
}

const invalid = (why: string) => new RpcRejection(400, CODES.invalidRequest, `This is not a JSON-RPC message: ${why}.`);

/** Takes the result as JSON text, so that a long one can be made once and sent often. */
export function resultText(id: RequestId, result: string): string {
  return `{"jsonrpc":"2.0","id":${stringifyJson(id)},"result":${result}}`;
}

export function errorText(id: RequestId | null, error: RpcError): string {
  return stringifyJson({ jsonrpc: "2.0", id, error });
}

export function notificationText(method: string, params: JsonObject): string {
  return stringifyJson({ jsonrpc: "2.0", method, params });
}
