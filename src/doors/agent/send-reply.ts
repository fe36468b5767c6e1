import type { ServerResponse } from "node:http";
import type { Clock } from "../../contracts/clock.ts";
import { PropylonError } from "../../contracts/errors.ts";
import { type JsonObject, stringifyJson } from "../../json/value.ts";
import type { ModelReply } from "../../models/models.ts";
import { sendJson, whenClientLeaves } from "../http.ts";
import { drained } from "../stalls.ts";

const KEEP_ALIVE_MS = 15_000;
const EMPTY_DELTA = { object: "chat.completion.chunk", choices: [{ index: 0, delta: {}, finish_reason: null }] };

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
 * Answers a chat-completion request. A stream is kept alive with empty deltas while the reply is pending or its chunks
 * are held, since clients count a comment as silence. An error after the first of them has to travel as an event.
 */
export async function sendReply(
  response: ServerResponse,
  pending: ModelReply | Promise<ModelReply>,
  { stream, clock }: { readonly stream: boolean; readonly clock: Clock },
): Promise<void> {
  const left = whenClientLeaves(response);
  let head: JsonObject | undefined;
  let wroteAt = clock.monotonic();

  function write(data: string): boolean {
    if (!response.headersSent)
      response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
    wroteAt = clock.monotonic();
    return response.write(`data: ${data}\n\n`);
  }

  function fail(status: number, body: JsonObject): void {
    if (!response.headersSent) sendJson(response, status, body);
    else response.end(`data: ${stringifyJson(body.error ? body : { error: body })}\n\n`);
  }

  let callOff = () => {};
  function keepAlive(): void {
    if (clock.monotonic() - wroteAt >= KEEP_ALIVE_MS)
      write(stringifyJson({ id: "", created: 0, model: "", ...head, ...EMPTY_DELTA }));
    callOff = clock.after(wroteAt + KEEP_ALIVE_MS - clock.monotonic(), keepAlive);
  }

  try {
    if (stream) keepAlive();
    const reply = await pending;
    if (reply.kind === "whole") return sendJson(response, 200, reply.body);
    if (reply.kind === "error") return fail(reply.status, reply.body);
    if (reply.kind === "refused")
      return fail(STATUS_OF[reply.reason], { error: { message: reply.message, type: "refused", code: reply.reason } });
    for await (const chunk of reply.chunks) {
      head ??= { id: chunk.id, created: chunk.created, model: chunk.model };
      if (!write(stringifyJson(chunk))) await drained(response, left);
    }
    write("[DONE]");
    response.end();
  } catch (error) {
    if (left.aborted) return;
    if (!(error instanceof PropylonError)) throw error;
    fail(error.httpStatus, { error: { message: error.message, type: "backend_error", code: error.code } });
  } finally {
    callOff();
  }
}
