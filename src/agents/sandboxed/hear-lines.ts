import type { Readable } from "node:stream";
import { splitLines } from "../../lib/text/lines.ts";

export class LineTooLong extends Error {
  constructor(maxBytes: number) {
    super(`The agent flooded its stdout, with a message of more than ${maxBytes} bytes.`);
  }
}

interface Hearer {
  readonly maxBytes: number;
  /** It may wait, as for memory. The next line comes only after it. */
  line(bytes: Buffer): Promise<void>;
  /** Told the first error, after which nothing more is read. */
  fail(error: unknown): void;
}

/** Hands over an agent's lines in order, and reads no faster than they are taken. What it returns waits for those that have come. */
export function hearLines(stdout: Readable, { maxBytes, line, fail }: Hearer): () => Promise<void> {
  let heard = Promise.resolve();
  let hasFailed = false;
  let unfinished = 0;

  function inTurn(step: () => Promise<void>): void {
    heard = heard
      .then(() => (hasFailed ? undefined : step()))
      .catch((error) => {
        hasFailed = true;
        stdout.destroy();
        fail(error);
      });
  }

  const refuse = () => inTurn(() => Promise.reject(new LineTooLong(maxBytes)));
  const split = splitLines({ maxBytes: () => maxBytes, line: (bytes) => inTurn(() => line(bytes)), oversized: refuse });
  stdout.on("data", (chunk: Buffer) => {
    // A line that never ends is cut as it grows, and would not be seen as oversized.
    unfinished = chunk.includes("\n") ? 0 : unfinished + chunk.length;
    if (unfinished > maxBytes) refuse();
    split(chunk);
    stdout.pause();
    void heard.then(() => stdout.resume());
  });
  return () => heard;
}
