import { setImmediate } from "node:timers/promises";
import type { Db } from "../store/store.ts";
import { lookUpKey } from "./entry.ts";
import { sizeOfLog } from "./tree/stored.ts";

/** The fields that have an index. */
const FILTERS = ["job_id", "actor", "tool", "caller", "event"] as const;

/** The most rows that one page looks at, so that its cost does not grow with the log. */
const ROWS_SEARCHED = 5000;
const ROWS_STREAMED = 500;

type Field = (typeof FILTERS)[number];
type Order = "asc" | "desc";

/** The entries from number `start` up to, but not including, `end` that have all of these fields. */
export interface Search extends Readonly<Partial<Record<Field, string | undefined>>> {
  readonly start: number;
  readonly end: number;
}

export interface Page {
  readonly rows: readonly { readonly seq: number; readonly leaf: string }[];
  /** What is left to search. With several filters a page can be short, or empty, and still have this. */
  readonly rest: Search | undefined;
}

export async function findEntries(db: Db, search: Search, order: Order, limit: number): Promise<Page> {
  const filters = FILTERS.flatMap((field) => {
    const value = search[field];
    return value === undefined ? [] : [{ field, value: lookUpKey(value) }];
  });
  const inRange = db
    .selectFrom("audit_entries")
    .where("seq", ">=", search.start)
    .where("seq", "<", search.end)
    .orderBy("seq", order);
  const matching = ({ field, value }: (typeof filters)[number]) => inRange.where(field, "=", value);
  const pageOf = (rows: Page["rows"], searchedTo?: number): Page => {
    const last = rows.length === limit ? rows.at(-1)?.seq : searchedTo;
    if (last === undefined) return { rows, rest: undefined };
    return { rows, rest: order === "asc" ? { ...search, start: last + 1 } : { ...search, end: last } };
  };

  const [first, ...others] = filters;
  if (!first || others.length === 0)
    return pageOf(await (first ? matching(first) : inRange).select(["seq", "leaf"]).limit(limit).execute());

  // The search follows the sparsest filter's index: the one that reaches farthest within the rows allowed.
  let sparsest = { filter: first, reach: order === "asc" ? -1 : search.end };
  for (const filter of filters) {
    const edge = await matching(filter)
      .select("seq")
      .limit(1)
      .offset(ROWS_SEARCHED - 1)
      .executeTakeFirst();
    const reach = edge?.seq ?? (order === "asc" ? Infinity : -Infinity);
    if (order === "asc" ? reach > sparsest.reach : reach < sparsest.reach) sparsest = { filter, reach };
    if (!edge) break;
  }
  const rows = await db
    .selectFrom(
      matching(sparsest.filter)
        .select(["seq", "leaf", ...FILTERS])
        .limit(ROWS_SEARCHED)
        .as("candidates"),
    )
    .select(["seq", "leaf"])
    .where((row) => row.and(filters.map(({ field, value }) => row(field, "=", value))))
    .orderBy("seq", order)
    .limit(limit)
    .execute();
  return pageOf(rows, Number.isFinite(sparsest.reach) ? sparsest.reach : undefined);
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

/** When an entry was made, in epoch milliseconds. */
export async function timeOfEntry(db: Db, seq: number): Promise<number | undefined> {
  return (await db.selectFrom("audit_entries").select("time").where("seq", "=", seq).executeTakeFirst())?.time;
}

/** How many entries are older than `time`. Times never run backward, so a binary search stands in for an index. */
export async function entriesBefore(db: Db, time: number): Promise<number> {
  let [low, high] = [0, await sizeOfLog(db)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (((await timeOfEntry(db, middle)) ?? time) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first values that a field has had, by hopping along its index. */
export async function valuesOf(db: Db, field: Field, most: number): Promise<string[]> {
  const values: string[] = [];
  while (values.length < most) {
    const next = await db
      .selectFrom("audit_entries")
      .select(field)
      .where(field, ">", values.at(-1) ?? "")
      .orderBy(field)
      .limit(1)
      .executeTakeFirst();
    if (!next?.[field]) break;
    values.push(next[field]);
  }
  return values;
}
