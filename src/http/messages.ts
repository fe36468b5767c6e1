import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { PropylonError } from "../core/index.ts";
import { Abortable, type Signal } from "../lib/async/index.ts";
import { stringifyJson } from "../lib/json/index.ts";
import type { Survey } from "../lib/json/survey.ts";
import { Intake } from "../lib/memory/intake.ts";
import { Bytes, offHeap, SMALL_BYTES } from "../lib/text/bytes.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Reads a short body as text, and stops reading at the limit. `setting` names that limit in the error. */
export const readBody = (request: IncomingMessage, maxBytes: number, setting: string): Promise<string> =>
  readBytes(request, maxBytes, setting).then(decode);

/** The same for JSON of any size, which is read and decoded only as `intake` finds memory for it. */
export async function readJsonText(
  request: IncomingMessage,
  maxBytes: number,
  setting: string,
  intake: Intake,
): Promise<{ text: string; found: Survey }> {
  const body = await readBytes(request, maxBytes, setting, intake);
  const admitted = intake.admit(body);
  const found = admitted instanceof Promise ? await admitted : admitted;
  return { text: decode(body), found };
}

/** A request keeps its memory until `serve` has ended, and not just while its client stays: a write goes on without its client. */
export async function withIntake<T>(
  kind: "call" | "model",
  source: string,
  serve: (intake: Intake) => Promise<T>,
): Promise<T> {
  const intake = new Intake(kind, source);
  try {
    return await serve(intake);
  } finally {
    intake.release();
  }
}

function decode(body: Buffer): string {
  try {
    return utf8.decode(body);
  } catch {
    throw new PropylonError("invalid", "The request is not valid UTF-8.");
  }
}

function readBytes(request: IncomingMessage, maxBytes: number, setting: string, intake?: Intake): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const body = new Bytes();
    const mostBytes = Number(request.headers["content-length"] ?? maxBytes);
    let mayGoOn: Promise<unknown> | undefined;

    function refuse(error: unknown): void {
      body.take();
      request.off("data", add).pause();
      reject(error);
    }

    function add(chunk: Buffer): void {
      body.add(chunk);
      if (body.size > maxBytes) refuse(tooLarge(maxBytes, setting));
      else if (body.size > SMALL_BYTES && intake && !mayGoOn) {
        request.pause();
        mayGoOn = intake.receive(mostBytes).then(() => request.resume(), refuse);
      }
    }

    function finish(): void {
      // Through these the request would keep its body in memory until it is answered.
      request.off("data", add).off("end", end).off("error", cutOff);
      resolve(body.take());
    }

    const end = () => (mayGoOn ? mayGoOn.then(finish) : finish());
    const cutOff = () => reject(new PropylonError("invalid", "The request was cut off."));

    if (mostBytes > maxBytes) refuse(tooLarge(maxBytes, setting));
    else request.on("data", add).on("end", end).on("error", cutOff);
  });
}

const tooLarge = (maxBytes: number, setting: string) =>
  new PropylonError("too_large", `The request is larger than ${maxBytes} bytes (${setting}). Nothing was done.`);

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
export function whenClientLeaves(response: ServerResponse): Signal {
  const left = new Abortable();
  if (response.destroyed) left.abort();
  response.once("close", () => response.writableFinished || left.abort());
  return left;
}
