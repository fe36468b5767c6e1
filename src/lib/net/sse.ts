import type { ServerResponse } from "node:http";
import { offHeap } from "../text/bytes.ts";
import { type StreamEvent, splitEvents } from "../text/events.ts";

export const EVENT_STREAM = "text/event-stream";

/** What stands before and after an event's data, which is one line, as JSON text is. */
export const sseStart = (event?: string, id?: number): string =>
  `${id === undefined ? "" : `id: ${id}\n`}${event ? `event: ${event}\n` : ""}data: `;
export const SSE_END = "\n\n";

/** One server-sent event. */
export const sseEvent = (data: string, event?: string, id?: number): string => sseStart(event, id) + data + SSE_END;

export const sseComment = (text: string): string => `: ${text}\n\n`;

/** What keeps a quiet stream open, since proxies and clients cut a silent one. */
export const SSE_KEEP_ALIVE = sseComment("keep-alive");

/** Writes a part of a response that no proxy may hold back, after its headers if it is the first. False if the client is behind. */
export function writeStreamed(response: ServerResponse, text: string, type = EVENT_STREAM): boolean {
  if (!response.headersSent)
    response.writeHead(200, {
      "content-type": type,
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    });
  return response.write(offHeap(text));
}

/** The events of a body, however its bytes are divided. */
export async function* eventsIn(body: AsyncIterable<Buffer>): AsyncGenerator<{ event?: string; data: string }> {
  for await (const events of rawEventsIn(body))
    for (const { event, data } of events) yield { event, data: data.toString() };
}

/** The same a chunk's worth at a time, with their data as bytes. `onUnfinished` hears after each chunk how much of the next event is held. */
export async function* rawEventsIn(
  body: AsyncIterable<Buffer>,
  onUnfinished?: (bytes: number) => Promise<unknown> | undefined,
): AsyncGenerator<StreamEvent[]> {
  const arrived: StreamEvent[] = [];
  const read = splitEvents({ maxBytes: () => Infinity, event: (event) => arrived.push(event), oversized() {} });
  for await (const chunk of body) {
    const unfinished = read(chunk);
    yield arrived.splice(0);
    await onUnfinished?.(unfinished);
  }
  // Some servers leave out the blank line after their last event.
  read(Buffer.from("\r\r"));
  yield arrived;
}
