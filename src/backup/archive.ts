// A backup is gzipped JSON Lines, the same for both databases: a header, files, rows, and an end.
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { z } from "zod";
import { messageOf, PropylonError } from "../core/index.ts";
import { linesOf } from "../lib/text/lines.ts";

export const ARCHIVE = "propylon-backup/1";

const header = z.object({
  archive: z.literal(ARCHIVE),
  version: z.string(),
  /** Of the tables. */
  format: z.int().min(1),
  made_at: z.string(),
  /** Whether its source was stopped for good, so that nothing has happened since. */
  moved: z.boolean(),
});

const bytes = z.object({ base64: z.string() }).transform(({ base64 }): Buffer => Buffer.from(base64, "base64"));

const line = z.union([
  z.object({ table: z.string(), row: z.record(z.string(), z.union([z.string(), z.number(), z.null(), bytes])) }),
  // One piece of a file, whose path is below `data_dir`. A file's pieces follow one another.
  z.object({ file: z.string(), executable: z.boolean(), bytes }),
  z.object({ end: z.literal(true) }),
]);

export type Header = z.output<typeof header>;
export type Item = Exclude<z.output<typeof line>, { end: true }>;

export function lineOf(value: Header | Item | { end: true }): string {
  const encoded = (cell: unknown) => (Buffer.isBuffer(cell) ? { base64: cell.toString("base64") } : cell);
  const cells = (object: object) =>
    Object.fromEntries(Object.entries(object).map(([key, cell]) => [key, encoded(cell)]));
  const json = JSON.stringify("row" in value ? { ...value, row: cells(value.row) } : cells(value));
  // JSON allows these two in a string, and some line readers split at them.
  return `${json.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}

async function* valuesIn(file: string): AsyncGenerator<unknown> {
  const input = pipeline(createReadStream(file), createGunzip(), () => {});
  try {
    for await (const lines of linesOf(input)) for (const text of lines) yield JSON.parse(text);
  } finally {
    input.destroy();
  }
}

function unreadable(file: string, cause: unknown): PropylonError {
  // The parsers' own words would quote the backup's content.
  const why = cause instanceof SyntaxError || cause instanceof z.ZodError ? "unknown content" : messageOf(cause);
  return new PropylonError("failed", `${file} is not a whole Propylon backup (${why}). Nothing was changed.`, {
    cause,
  });
}

export async function readHeader(file: string): Promise<Header> {
  try {
    for await (const value of valuesIn(file)) return header.parse(value);
    throw new Error("it is empty");
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** Damage shows only at the end, in gzip's checksum: trust no item until this has returned. */
export async function* readItems(file: string): AsyncGenerator<Item> {
  let ended = false;
  try {
    const values = valuesIn(file);
    await values.next();
    for await (const value of values) {
      const item = line.parse(value);
      ended = "end" in item;
      if (!("end" in item)) yield item;
    }
    if (!ended) throw new Error("it was cut off");
  } catch (error) {
    throw unreadable(file, error);
  }
}
