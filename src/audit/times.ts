// From a time to a place in the log. Between two settings-back of the clock times only rise, so binary searches stand in for an index.

import type { Db } from "../store/store.ts";
import { type Period, scanEntries } from "./find-entries.ts";
import type { Range } from "./postings.ts";
import { sizeOfLog } from "./tree/stored.ts";

/** When an entry was made, in epoch milliseconds. */
export async function timeOfEntry(db: Db, seq: number): Promise<number | undefined> {
  return (await db.selectFrom("audit_entries").select("time").where("seq", "=", seq).executeTakeFirst())?.time;
}

/** The log, cut wherever the clock was set back. */
export async function risingRanges(db: Db): Promise<Range[]> {
  const size = await sizeOfLog(db);
  const starts = [0];
  for await (const rows of scanEntries(db, { event: "audit.clock_set_back", start: 0, end: size }))
    starts.push(...rows.map(({ seq }) => seq));
  return starts.map((start, index) => ({ start, end: starts[index + 1] ?? size }));
}

/** The first entry of a rising range that was made at `time` or later; the range's end if there is none. */
export async function firstAt(db: Db, { start, end }: Range, time: number): Promise<number> {
  while (start < end) {
    const middle = Math.floor((start + end) / 2);
    if (((await timeOfEntry(db, middle)) ?? time) < time) start = middle + 1;
    else end = middle;
  }
  return start;
}

/** The shortest range that holds every entry of the period. It holds others too only if the clock was set back within it. */
export async function rangeAround(db: Db, { since, until }: Period): Promise<Range> {
  const found: Range[] = [];
  for (const range of await risingRanges(db)) {
    const [start, end] = [await firstAt(db, range, since), await firstAt(db, range, until)];
    if (start < end) found.push({ start, end });
  }
  return { start: found[0]?.start ?? 0, end: found.at(-1)?.end ?? 0 };
}
