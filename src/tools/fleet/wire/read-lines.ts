import { createParser, type EventSourceMessage } from "eventsource-parser";
import { Bytes } from "../../../contracts/bytes.ts";
import type { Inbox } from "./transport.ts";

const NEWLINE = 0x0a;
/** Enough of each end of a message to hold its id. */
const END_BYTES = 256;

/** Takes a stream's next chunk, and returns how many bytes of an unfinished message it now holds. */
export type Reader = (chunk: Buffer) => number;

/** Splits a stream into lines. One that is too long is skipped in constant memory, so that the next is still read. */
export function readLines(inbox: Pick<Inbox, "maxBytes" | "message" | "oversized">): Reader {
  const bytes = new Bytes();
  let cut = false;

  function add(part: Buffer): void {
    bytes.add(part);
    if (!cut && bytes.size <= inbox.maxBytes()) return;
    const whole = bytes.take();
    const tailStart = Math.max(END_BYTES, whole.length - END_BYTES);
    bytes.add(Buffer.concat([whole.subarray(0, END_BYTES), whole.subarray(tailStart)]));
    cut = true;
  }

  return (chunk) => {
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, from)) {
      add(chunk.subarray(from, end));
      from = end + 1;
      const line = bytes.take().toString();
      const wasCut = cut;
      cut = false;
      if (wasCut) inbox.oversized(line);
      else inbox.message(line);
    }
    if (from < chunk.length) add(chunk.subarray(from));
    return bytes.size;
  };
}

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
