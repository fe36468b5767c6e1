import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { PropylonError } from "../core/errors.ts";
import type { Line, Turn } from "../lib/async/semaphore.ts";
import { stringifyJson } from "../lib/json/value.ts";
import { Bytes, offHeap, SMALL_BYTES } from "../lib/text/bytes.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * Reads a body as text, and stops reading at the limit. `setting` names that limit in the error. A body that turns out
 * to be large is read on only when its turn has come.
 */
export function readBody(request: IncomingMessage, maxBytes: number, setting: string, line?: Line): Promise<string> {
  return new Promise((resolve, reject) => {
    const body = new Bytes();
    const mostBytes = Number(request.headers["content-length"] ?? maxBytes);
    let turn: Turn | undefined;

    function refuse(): void {
      body.take();
      turn?.leave();
      request.off("data", add).pause();
      reject(
        new PropylonError("too_large", `The request is larger than ${maxBytes} bytes (${setting}). Nothing was done.`),
      );
    }

    function finish(): void {
      turn?.shrink(body.size);
      // Through these the request would keep its text in memory until it is answered.
      request.off("data", add).off("end", end).off("error", cutOff);
      try {
        resolve(utf8.decode(body.take()));
      } catch {
        reject(new PropylonError("invalid", "The request is not valid UTF-8."));
      }
    }

    function add(chunk: Buffer): void {
      body.add(chunk);
      if (body.size > maxBytes) refuse();
      else if (body.size > SMALL_BYTES && line && !turn) {
        request.pause();
        turn = line(mostBytes, maxBytes);
        void turn.come.then(() => request.resume());
      }
    }

    const end = () => (turn ? turn.come.then(finish) : finish());
    const cutOff = () => reject(new PropylonError("invalid", "The request was cut off."));

    if (mostBytes > maxBytes) refuse();
    else request.on("data", add).on("end", end).on("error", cutOff);
  });
}

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers: OutgoingHttpHeaders = {},
): void {
  const text = stringifyJson(body);
  response.writeHead(status, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(text),
    ...headers,
  });
  response.end(offHeap(text));
}

/** Every door's errors have this one shape: `{error: {code, message}}`. */
export function sendError(response: ServerResponse, error: PropylonError, headers: OutgoingHttpHeaders = {}): void {
  sendJson(response, error.httpStatus, { error: { code: error.code, message: error.message } }, headers);
}

/** Aborts when the client goes away before its answer is complete. */
export function whenClientLeaves(response: ServerResponse): AbortSignal {
  const left = new AbortController();
  if (response.destroyed) left.abort();
  response.once("close", () => response.writableFinished || left.abort());
  return left.signal;
}
