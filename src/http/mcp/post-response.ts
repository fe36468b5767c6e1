import type { IncomingMessage, ServerResponse } from "node:http";
import { type Clock, every } from "../../lib/async/index.ts";
import { EVENT_STREAM, SSE_END, SSE_KEEP_ALIVE, sseEvent, sseStart, writeStreamed } from "../../lib/net/sse.ts";
import { offHeap } from "../../lib/text/bytes.ts";

const QUICK_MS = 1000;
const KEEP_ALIVE_MS = 5000;
const BACKLOG_BYTES = 256 * 1024;

/**
 * The HTTP response to one POST. An answer that comes quickly is plain JSON. A slow one, or one with notifications
 * before it, is an event stream that is never silent for long, because proxies cut a silent response.
 */
export class PostResponse {
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #cancelTimer: () => void;

  constructor(request: IncomingMessage, response: ServerResponse, clock: Clock) {
    this.#request = request;
    this.#response = response;
    this.#cancelTimer = every(clock, KEEP_ALIVE_MS, () => this.#keepAlive(), QUICK_MS);
  }

  /** Sends a notification, unless the client is behind: nothing may pile up for one that does not read. */
  notify(text: string): void {
    if (this.#takesEvents) this.#write(asEvent(text));
  }

  /** `answers` is an array for a batch. `onDelivered` runs once the last byte has left for a client that is still there. */
  end(status: number, answers: string | readonly Buffer[], onDelivered?: () => void): void {
    this.#cancelTimer();
    const response = this.#response;
    const { socket } = this.#request;
    if (response.destroyed) return;
    // Node also reports `finish` for a write that a closing socket cut short.
    if (onDelivered) response.prependOnceListener("finish", () => socket.destroyed || onDelivered());

    if (response.headersSent && this.#takesEvents) response.end(asEvents(answers));
    else if (answers.length === 0) (response.headersSent ? response : response.writeHead(202)).end();
    else {
      const body = typeof answers === "string" ? offHeap(answers) : asList(answers);
      if (!response.headersSent) {
        response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
      }
      response.end(body);
    }
  }

  get #takesEvents(): boolean {
    return /text\/event-stream/i.test(this.#request.headers.accept ?? "");
  }

  #keepAlive(): void {
    // JSON may begin with white space, which serves a client that takes no events.
    this.#write(this.#takesEvents ? SSE_KEEP_ALIVE : "\n");
    if (this.#response.destroyed) this.#cancelTimer();
  }

  #write(text: string): void {
    const response = this.#response;
    if (response.destroyed || response.writableEnded || response.writableLength > BACKLOG_BYTES) return;
    writeStreamed(response, text, this.#takesEvents ? EVENT_STREAM : "application/json");
  }
}

const asEvent = (text: string) => sseEvent(text, "message");

const joined = (parts: readonly (string | Buffer)[]) =>
  Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part)));

const asList = (answers: readonly Buffer[]) =>
  joined([...answers.flatMap((answer, index) => [index === 0 ? "[" : ",", answer]), "]"]);

const asEvents = (answers: string | readonly Buffer[]) =>
  joined([answers].flat().flatMap((answer) => [sseStart("message"), answer, SSE_END]));
