import type { IncomingMessage } from "node:http";
import type { Settings } from "../../config/settings.ts";
import { Refusal } from "../../core/index.ts";
import type { Semaphore } from "../../lib/async/semaphore.ts";
import { fitsHeap, isJsonObject, type Json, JsonError, parseMessage } from "../../lib/json/index.ts";
import { parseObject } from "../../lib/json/parse.ts";
import { survey } from "../../lib/json/survey.ts";
import { CODES, META } from "../../mcp/protocol.ts";
import { readBody } from "../messages.ts";
import { RpcRejection } from "./rpc.ts";

const MAX_BATCH = 100;

export interface Post {
  /** Whether the messages came as an array, which revision 2025-03-26 allows. */
  readonly isBatch: boolean;
  readonly values: readonly Json[];
  /** Set for JSON that we will not pass on. The message is then good only for addressing this refusal. */
  readonly refusal?: Refusal;
}

export async function readPost(
  request: IncomingMessage,
  limits: Settings["limits"],
  semaphore: Semaphore,
): Promise<Post> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? "")) {
    throw new RpcRejection(415, CODES.transport, "Content-Type must be application/json.");
  }
  const text = await readBody(request, limits.request_bytes, "limits.request_bytes", semaphore);
  let body: Json;
  try {
    body = parseMessage(text, limits.json_depth);
  } catch (error) {
    if (!(error instanceof JsonError) || error.reason === "too_many_values") throw error;
    const refused = refusedCall(text, error);
    if (refused) return refused;
    throw new RpcRejection(400, CODES.parse, error.message);
  }
  if (!Array.isArray(body)) return { isBatch: false, values: [body] };
  if (body.length === 0 || body.length > MAX_BATCH) {
    throw new RpcRejection(400, CODES.invalidRequest, `A batch holds 1 to ${MAX_BATCH} messages. Nothing was done.`);
  }
  if (body.some((value) => isJsonObject(value?.params?._meta) && META.version in value.params._meta)) {
    throw new RpcRejection(400, CODES.invalidRequest, "This revision has no batches. Send each message by itself.");
  }
  return { isBatch: true, values: body };
}

/** A tool call with a duplicate key or too much nesting is refused like any bad call: in its result, and on record. */
function refusedCall(text: string, error: JsonError): Post | undefined {
  if (!fitsHeap(survey(text))) return undefined;
  const value = parseObject(text, JSON.parse);
  if (value?.method !== "tools/call") return undefined;
  const status = error.reason === "too_deep" ? "limit_reached" : "invalid_arguments";
  const refusal = new Refusal(status, error.reason, `${error.message} Nothing was done.`);
  return { isBatch: false, values: [value], refusal };
}
