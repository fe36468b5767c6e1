import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type Reader, splitLines } from "../../lib/text/lines.ts";
import type { Inbox } from "./transport.ts";

/** Reads a stream that has a message on each line. */
export const readLines = (inbox: Pick<Inbox, "maxBytes" | "message" | "oversized">): Reader =>
  splitLines({
    maxBytes: () => inbox.maxBytes(),
    line: (bytes) => inbox.message(bytes.toString()),
    oversized: (ends) => inbox.oversized(ends.toString()),
  });

/** Reads an event stream. Its messages go to the inbox; `onEvent` sees every event, for their ids and other types. */
export function readEvents(
  inbox: Inbox,
  onEvent: (event: EventSourceMessage) => void,
  onRetry: (ms: number) => void = () => {},
): Reader {
  const parser = createParser({
    maxBufferSize: inbox.maxBytes(),
    onRetry,
    onEvent(event) {
      onEvent(event);
      if (event.data !== "" && (event.event ?? "message") === "message") inbox.message(event.data);
    },
    onError(error) {
      if (error.type !== "max-buffer-size-exceeded") return;
      parser.reset();
      inbox.oversized("");
    },
  });
  // An event may have many lines, and ends with an empty one.
  let gathered = 0;
  const lines = readLines({
    maxBytes: () => inbox.maxBytes(),
    message(line) {
      if (line.startsWith("data")) gathered += line.length;
      else if (line === "" || line === "\r") gathered = 0;
      parser.feed(`${line}\n`);
    },
    oversized: (ends) => inbox.oversized(ends.replace(/^data:/, "")),
  });
  return (chunk) => lines(chunk) + gathered;
}
