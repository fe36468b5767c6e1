import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { PropylonError } from "../core/index.ts";
import { createSemaphore, type Permit, type Semaphore } from "../lib/async/semaphore.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { Bytes, offHeap, SMALL_BYTES } from "../lib/text/bytes.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * Reads a body as text, and stops reading at the limit. `setting` names that limit in the error. A body that turns out
 * to be large is read on only once `semaphore` permits it.
 */
export function readBody(
  request: IncomingMessage,
  maxBytes: number,
  setting: string,
  semaphore?: Semaphore,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const body = new Bytes();
    const mostBytes = Number(request.headers["content-length"] ?? maxBytes);
    let permit: Permit | undefined;

    function refuse(): void {
      body.take();
      permit?.release();
      request.off("data", add).pause();
      reject(
        new PropylonError("too_large", `The request is larger than ${maxBytes} bytes (${setting}). Nothing was done.`),
      );
    }

    function finish(): void {
      permit?.shrink(body.size);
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
      else if (body.size > SMALL_BYTES && semaphore && !permit) {
        request.pause();
        permit = semaphore(mostBytes, maxBytes);
        void permit.granted.then(() => request.resume());
      }
    }

    const end = () => (permit ? permit.granted.then(finish) : finish());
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

/** Every handler's errors have this one shape: `{error: {code, message}}`. */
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

/**
 * Queues each caller's requests over 64 KiB until memory is free. One keeps its permit until `serve` has ended, and not just while its client
 * stays: a write goes on without its client, and so does the memory that it takes.
 */
export function limitLargeRequests() {
  const semaphores = new Map<string, Semaphore>();

  return async (caller: string, serve: (semaphore: Semaphore) => Promise<void>): Promise<void> => {
    let permit: Permit | undefined;
    try {
      await serve((bytes, maxBytes) => {
        const semaphore = semaphores.get(caller) ?? createSemaphore();
        semaphores.set(caller, semaphore);
        permit = semaphore(bytes, maxBytes);
        return permit;
      });
    } finally {
      permit?.release();
    }
  };
}
