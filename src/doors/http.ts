import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { Bytes } from "../contracts/bytes.ts";
import { PropylonError } from "../contracts/errors.ts";
import { stringifyJson } from "../json/value.ts";
import type { Turn } from "./turns.ts";

const SMALL_BYTES = 64 * 1024;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * Reads a body as text, and stops reading at the limit. `setting` names that limit in the error. A body that turns out
 * to be large is read on only when its turn has come.
 */
export function readBody(
  request: IncomingMessage,
  maxBytes: number,
  setting: string,
  joinLine?: () => Turn,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const body = new Bytes();
    const mostBytes = Number(request.headers["content-length"] ?? maxBytes);
    let turn: Turn | undefined;
    let hasTurn: Promise<unknown> | undefined;

    function refuse(): void {
      body.take();
      turn?.shrink(0);
      request.removeAllListeners("data").pause();
      reject(
        new PropylonError("too_large", `The request is larger than ${maxBytes} bytes (${setting}). Nothing was done.`),
      );
    }

    function finish(): void {
      turn?.shrink(body.size);
      try {
        resolve(utf8.decode(body.take()));
      } catch {
        reject(new PropylonError("invalid", "The request is not valid UTF-8."));
      }
    }

    if (mostBytes > maxBytes) return refuse();
    request.on("data", (chunk: Buffer) => {
      body.add(chunk);
      if (body.size > maxBytes) refuse();
      else if (body.size > SMALL_BYTES && joinLine && !turn) {
        request.pause();
        turn = joinLine();
        hasTurn = turn.take(mostBytes, maxBytes).then(() => request.resume());
      }
    });
    request.on("end", () => (hasTurn ? hasTurn.then(finish) : finish()));
    request.on("error", () => reject(new PropylonError("invalid", "The request was cut off.")));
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

/** A socket keeps a string on the heap, beside a copy of it, for as long as its client takes to read. */
export const offHeap = (text: string): string | Buffer => (text.length > SMALL_BYTES ? Buffer.from(text) : text);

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
