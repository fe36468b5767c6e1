import type { IncomingMessage, ServerResponse } from "node:http";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../core/index.ts";
import type { Clock } from "../../lib/async/index.ts";
import { isJsonObject, type JsonObject, parseJson } from "../../lib/json/index.ts";
import type { Intake } from "../../lib/memory/intake.ts";
import { writeStreamed } from "../../lib/net/sse.ts";
import { SMALL_BYTES } from "../../lib/text/bytes.ts";
import type { ModelApi } from "../../models/apis/api.ts";
import { MODEL_APIS } from "../../models/apis/index.ts";
import { BrokenAnswer, type ModelError, type ModelReply, type Posted } from "../../models/models.ts";
import { readJsonText, sendJson, whenClientLeaves } from "../messages.ts";
import { drained } from "../stalls.ts";

/** What is posted to each path below `/v1`. */
export const MODEL_PATHS = new Map(
  Object.values<ModelApi>(MODEL_APIS).flatMap((api): [string, Pick<Posted, "api" | "countsOnly">][] => [
    [api.path, { api }],
    ...(api.countPath ? [[api.countPath, { api, countsOnly: true }] as [string, Omit<Posted, "body">]] : []),
  ]),
);

export async function readModelRequest(
  request: IncomingMessage,
  { limits }: Settings,
  intake: Intake,
): Promise<JsonObject> {
  const { text, found } = await readJsonText(request, limits.model_request_bytes, "limits.model_request_bytes", intake);
  const body = parseJson(text, limits.json_depth, found);
  if (!isJsonObject(body)) throw new PropylonError("invalid", "The request must be a JSON object.");
  return body;
}

const KEEP_ALIVE_MS = 15_000;

// A spent budget is 403 and not 429, which clients would retry for up to an hour.
const STATUS_OF = {
  cost_limit: 403,
  step_limit: 403,
  no_price: 403,
  stopped: 403,
  unknown_model: 404,
  rate_limit: 429,
  log_unwritable: 503,
} as const;

/**
 * Answers a model request. A stream is kept alive with empty events while the reply is pending or its chunks
 * are held. An error after the first of them has to travel as an event.
 */
export async function sendReply(
  response: ServerResponse,
  pending: ModelReply | Promise<ModelReply>,
  { api, stream, clock }: { readonly api: ModelApi; readonly stream: boolean; readonly clock: Clock },
): Promise<void> {
  const left = whenClientLeaves(response);
  let first: JsonObject | undefined;
  let wroteAt = clock.monotonic();

  // The events that came from the backend together leave together: a write costs more than all else that an event does.
  let unwritten = "";
  function write(event: string): void {
    wroteAt = clock.monotonic();
    if (unwritten === "") process.nextTick(flush);
    unwritten += event;
    if (unwritten.length > SMALL_BYTES) flush();
  }

  function flush(): void {
    if (unwritten !== "") writeStreamed(response, unwritten);
    unwritten = "";
  }

  /** The first event does not wait while those that came with it are read. Node would hold it until the next tick. */
  function sendNow(): void {
    response.cork();
    flush();
    response.uncork();
  }

  function fail(status: number, body: JsonObject, headers?: ModelError["headers"]): void {
    flush();
    if (!response.headersSent) sendJson(response, status, body, headers);
    else response.end(api.errorEventOf(body));
  }

  let cancelTimer = () => {};
  function keepAlive(): void {
    if (clock.monotonic() - wroteAt >= KEEP_ALIVE_MS) write(api.keepAlive(first));
    cancelTimer = clock.after(wroteAt + KEEP_ALIVE_MS - clock.monotonic(), keepAlive);
  }

  try {
    if (stream) keepAlive();
    const reply = await pending;
    if (reply.kind === "whole") return sendJson(response, 200, reply.body);
    if (reply.kind === "error") return fail(reply.status, reply.body, reply.headers);
    if (reply.kind === "refused") {
      const status = STATUS_OF[reply.reason];
      return fail(status, api.errorBody({ message: reply.message, type: "refused", code: reply.reason }, status));
    }
    for await (const chunk of reply.chunks) {
      write(api.eventOf(chunk));
      if (!first) sendNow();
      first ??= chunk;
      if (response.writableNeedDrain) await drained(response, left);
    }
    write(api.lastEvent);
    flush();
    response.end();
  } catch (error) {
    if (left.aborted) return;
    if (!(error instanceof PropylonError)) throw error;
    const code = (error instanceof BrokenAnswer && error.backendCode) || error.code;
    fail(error.httpStatus, api.errorBody({ message: error.message, type: "backend_error", code }, error.httpStatus));
  } finally {
    // Or it would be written after whoever catches an error has ended the response.
    flush();
    cancelTimer();
  }
}
