import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { PropylonError } from "../contracts/errors.ts";
import { stringifyJson } from "../json/value.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Reads a body as text, and stops reading at the limit. `setting` names that limit in the error. */
export function readBody(request: IncomingMessage, maxBytes: number, setting: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = () => {
      request.removeAllListeners("data").pause();
      reject(
        new PropylonError("too_large", `The request is larger than ${maxBytes} bytes (${setting}). Nothing was done.`),
      );
    };
    if (Number(request.headers["content-length"]) > maxBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBytes) refuse();
      else chunks.push(chunk);
    });
    request.on("end", () => {
      try {
        resolve(utf8.decode(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
      } catch {
        reject(new PropylonError("invalid", "The request is not valid UTF-8."));
      }
    });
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
  response.end(text);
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
