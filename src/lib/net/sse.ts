import type { ServerResponse } from "node:http";
import { createParser, type EventSourceMessage } from "eventsource-parser";

export const EVENT_STREAM = "text/event-stream";

/** One server-sent event. `data` is one line, as JSON text is. */
export const sseEvent = (data: string, event?: string, id?: number): string =>
  `${id === undefined ? "" : `id: ${id}\n`}${event ? `event: ${event}\n` : ""}data: ${data}\n\n`;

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
  return response.write(text);
}

/** The events of a body, however its bytes are divided. With a `limit`, it throws at an event that is larger. */
export async function* eventsIn(
  body: AsyncIterable<Uint8Array>,
  limit?: { readonly maxBytes: number; tooLarge(): Error },
): AsyncGenerator<EventSourceMessage> {
  const arrived: EventSourceMessage[] = [];
  let overflowed = false;
  const parser = createParser({
    ...(limit && { maxBufferSize: limit.maxBytes }),
    onEvent: (event) => arrived.push(event),
    onError: ({ type }) => {
      overflowed ||= type === "max-buffer-size-exceeded";
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    for (const event of arrived.splice(0)) yield event;
    if (overflowed) throw limit?.tooLarge();
  }
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
  yield* arrived;
}
