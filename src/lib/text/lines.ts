import { Bytes } from "./bytes.ts";

const NEWLINE = 0x0a;
/** How much is kept of each end of a line that is too long. */
const END_BYTES = 256;

/** Takes a stream's next chunk, and returns how many bytes of an unfinished line it now holds. */
export type Reader = (chunk: Buffer) => number;

export interface LineSink {
  maxBytes(): number;
  line(bytes: Buffer): void;
  /** A line past `maxBytes`, with its middle cut out. */
  oversized(ends: Buffer): void;
}

/** Splits a stream into lines at LF alone, since JSON may hold U+2028. One that is too long is skipped in constant memory, so that the next is still read. */
export function splitLines(sink: LineSink): Reader {
  const bytes = new Bytes();
  let cut = false;

  function add(part: Buffer): void {
    bytes.add(part);
    if (!cut && bytes.size <= sink.maxBytes()) return;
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
      const line = bytes.take();
      const wasCut = cut;
      cut = false;
      if (wasCut) sink.oversized(line);
      else sink.line(line);
    }
    if (from < chunk.length) add(chunk.subarray(from));
    return bytes.size;
  };
}

/** Within the longest string that Node can hold. */
const MAX_LINE_BYTES = 400 * 1024 * 1024;

/** The lines of UTF-8 text that are not blank, a chunk's worth at a time. With `fatal`, other bytes throw a `TypeError`. */
export async function* linesOf(chunks: AsyncIterable<Buffer>, { fatal = false } = {}): AsyncGenerator<string[]> {
  const decoder = new TextDecoder("utf-8", { fatal });
  const lines: string[] = [];
  const read = splitLines({
    maxBytes: () => MAX_LINE_BYTES,
    line(bytes) {
      const line = decoder.decode(bytes).replace(/\r+$/, "");
      if (/\S/.test(line)) lines.push(line);
    },
    oversized() {
      throw new TypeError(`a line is longer than ${MAX_LINE_BYTES} bytes`);
    },
  });
  for await (const chunk of chunks) {
    read(chunk);
    if (lines.length > 0) yield lines.splice(0);
  }
  read(Buffer.of(NEWLINE));
  if (lines.length > 0) yield lines;
}
