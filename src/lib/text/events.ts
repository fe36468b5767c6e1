import { Bytes } from "./bytes.ts";
import { type Reader, splitLines } from "./lines.ts";

const [LF, CR, SPACE, COLON] = [0x0a, 0x0d, 0x20, 0x3a];
const NEWLINE = Buffer.of(LF);
/** Of any field but `data`, no more than this is read. */
const FIELD_BYTES = 4096;

export interface StreamEvent {
  readonly event?: string;
  readonly id?: string;
  readonly data: Buffer;
}

export interface EventSink {
  maxBytes(): number;
  event(event: StreamEvent): void;
  /** Data past `maxBytes`: both of its ends if it was one line, and otherwise nothing. */
  oversized(ends: Buffer): void;
  retry?(ms: number): void;
}

/** Splits a stream of server-sent events, as section 9.2.6 of the HTML standard says. Their data stays off the heap. */
export function splitEvents(sink: EventSink): Reader {
  const data = new Bytes();
  let fields: { event?: string; id?: string; hasData?: boolean } = {};

  function addData(value: Buffer): void {
    if (fields.hasData) data.add(NEWLINE);
    data.add(value);
    fields.hasData = data.size <= sink.maxBytes();
    if (fields.hasData) return;
    data.take();
    sink.oversized(Buffer.alloc(0));
  }

  function line(bytes: Buffer): void {
    if (bytes.length === 0) {
      const { event, id, hasData } = fields;
      fields = {};
      if (hasData) sink.event({ event, id, data: data.take() });
      return;
    }
    const { name, value } = fieldOf(bytes);
    const text = name === "data" ? "" : value.toString("utf8", 0, FIELD_BYTES);
    if (name === "data") addData(value);
    else if (name === "event") fields.event = text || undefined;
    else if (name === "id" && !text.includes("\0")) fields.id = text;
    else if (name === "retry" && /^\d+$/.test(text)) sink.retry?.(Number(text));
  }

  const lines = splitLines({ maxBytes: sink.maxBytes, line, oversized: (ends) => sink.oversized(fieldOf(ends).value) });
  const withLineFeeds = unifyLineEnds();
  return (chunk) => lines(withLineFeeds(chunk)) + data.size;
}

function fieldOf(line: Buffer): { name: string; value: Buffer } {
  const found = line.indexOf(COLON);
  const colon = found === -1 ? line.length : found;
  const name = line.toString("utf8", 0, Math.min(colon, FIELD_BYTES)).replace(/^\ufeff/, "");
  return { name, value: line.subarray(colon + (line[colon + 1] === SPACE ? 2 : 1)) };
}

/** A line may end with CR, LF or both, and a chunk between the two. */
function unifyLineEnds(): (chunk: Buffer) => Buffer {
  let followsCr = false;
  return (chunk) => {
    const rest = followsCr && chunk[0] === LF ? chunk.subarray(1) : chunk;
    if (chunk.length > 0) followsCr = chunk[chunk.length - 1] === CR;
    return rest.includes(CR) ? Buffer.from(rest.toString("latin1").replace(/\r\n?/g, "\n"), "latin1") : rest;
  };
}
