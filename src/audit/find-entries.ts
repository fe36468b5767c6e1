import { setImmediate } from "node:timers/promises";
import type { Db } from "../store/store.ts";
import { lookUpKey } from "./entry.ts";
import { lookUp, type Order, POSTED, type Posted, postedOf, postedValues, type Range } from "./postings.ts";
import { sizeOfLog } from "./tree/stored.ts";

const ROWS_STREAMED = 500;

/** The entries in a range that have all of these fields. A list stands for any of its values. */
export interface Search extends Range, Readonly<Partial<Record<Posted, string | readonly string[] | undefined>>> {
  readonly job_id?: string;
  readonly period?: Period;
}

/** The times from `since` up to, but not including, `until`, in epoch milliseconds. */
export interface Period {
  readonly since: number;
  readonly until: number;
}

export interface Page {
  readonly rows: readonly { readonly seq: number; readonly leaf: string }[];
  /** What is left to search. With several filters a page can be short, or empty, and still have this. */
  readonly rest: Search | undefined;
}

export async function findEntries(db: Db, search: Search, order: Order, limit: number): Promise<Page> {
  const filters = POSTED.flatMap((field) => {
    const wanted = search[field];
    return wanted === undefined ? [] : [{ field, values: [wanted].flat().map(lookUpKey) }];
  });
  let matching = db.selectFrom("audit_entries").select(["seq", "leaf", "time"]).orderBy("seq", order);
  for (const { field, values } of filters) matching = matching.where(field, "in", values);
  if (search.job_id !== undefined) matching = matching.where("job_id", "=", lookUpKey(search.job_id));

  // A job's entries have an index of their own, since they are read as they come.
  const posted = filters.length === 0 || search.job_id !== undefined ? 0 : postedOf(await sizeOfLog(db));
  const older = async (most: number) => {
    const range = { start: search.start, end: Math.min(search.end, posted) };
    const { found, gaveUpAt } = await lookUp(db, filters, range, order, most);
    return { rows: found.length === 0 ? [] : await matching.where("seq", "in", found).execute(), gaveUpAt };
  };
  const newer = async (most: number) => {
    const inRange = matching.where("seq", ">=", Math.max(search.start, posted)).where("seq", "<", search.end);
    return { rows: await inRange.limit(most).execute(), gaveUpAt: undefined };
  };

  const rows: (Page["rows"][number] & { time: number })[] = [];
  const { since = -Infinity, until = Infinity } = search.period ?? {};
  const inPeriod = () => rows.filter(({ time }) => time >= since && time < until);
  for (const part of order === "asc" ? [older, newer] : [newer, older]) {
    const got = await part(limit - rows.length);
    rows.push(...got.rows);
    const last = rows.length === limit ? rows.at(-1)?.seq : got.gaveUpAt;
    if (last !== undefined)
      return { rows: inPeriod(), rest: order === "asc" ? { ...search, start: last + 1 } : { ...search, end: last } };
  }
  return { rows: inPeriod(), rest: undefined };
}

/** Every match, oldest first, a page at a time, in flat memory. */
export async function* scanEntries(db: Db, search: Search): AsyncGenerator<Page["rows"]> {
  for (let rest: Search | undefined = search; rest; ) {
    const page: Page = await findEntries(db, rest, "asc", ROWS_STREAMED);
    if (page.rows.length > 0) yield page.rows;
    rest = page.rest;
    // SQLite answers without leaving the thread, so a long scan would otherwise starve every call.
    if (rest) await setImmediate();
  }
}

/** The first values that a field has had, in order. */
export async function valuesOf(db: Db, field: Posted, most: number): Promise<string[]> {
  const newer = await db
    .selectFrom("audit_entries")
    .select(field)
    .distinct()
    .where("seq", ">=", postedOf(await sizeOfLog(db)))
    .execute();
  const values = new Set([...(await postedValues(db, field, most)), ...newer.flatMap((row) => row[field] ?? [])]);
  return [...values].sort().slice(0, most);
}
