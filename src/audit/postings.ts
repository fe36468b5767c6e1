// The log's index, made a stretch of entries at a time. An ordinary index would cost every commit a page for each
// field, and one more for each caller in it. The entries after the last whole stretch are few enough to be scanned.
import { sql } from "kysely";
import type { Db } from "../store/store.ts";

/** Part of the stored format. */
const STRETCH = 4096;
/** How many stretches one search may read in vain, so that its cost does not grow with the log. */
const MAX_MISSES = 16;

export const POSTED = ["actor", "tool", "caller", "event"] as const;
export type Posted = (typeof POSTED)[number];
export type Order = "asc" | "desc";

/** Met by an entry whose field has one of the values. */
export interface Filter {
  readonly field: Posted;
  readonly values: readonly string[];
}

/** The entries from number `start` up to, but not including, `end`. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** How many entries of a log of this size have postings. */
export const postedOf = (size: number): number => size - (size % STRETCH);

/** Posts the stretches that these new entries have completed, inside the transaction that added them. */
export async function post(db: Db, added: Range): Promise<void> {
  const [start, end] = [postedOf(added.start), postedOf(added.end)];
  if (start === end) return;
  const stretch = sql`seq / ${sql.lit(STRETCH)}`;
  const places = sql`string_agg(cast(seq % ${sql.lit(STRETCH)} as text), ',')`;
  for (const field of POSTED) {
    const postings = db
      .selectFrom("audit_entries")
      .select([sql.lit(field).as("field"), field, stretch.as("stretch"), places.as("places")])
      .where("seq", ">=", start)
      .where("seq", "<", end)
      .where(field, "is not", null)
      .groupBy([field, stretch]);
    await db
      .insertInto("audit_postings")
      .columns(["field", "value", "stretch", "places"])
      .expression(postings)
      // Somebody who cut entries off the log must not thereby have made it unwritable.
      .onConflict((conflict) =>
        conflict.columns(["field", "value", "stretch"]).doUpdateSet((row) => ({ places: row.ref("excluded.places") })),
      )
      .execute();
  }
}

/** The numbers of the first `limit` posted entries that meet every filter. If it gave up early, the last one it searched. */
export async function lookUp(
  db: Db,
  filters: readonly Filter[],
  range: Range,
  order: Order,
  limit: number,
): Promise<{ found: number[]; gaveUpAt?: number }> {
  const found: number[] = [];
  let misses = 0;
  for (const stretch of await stretchesWith(db, filters, range, order, limit + MAX_MISSES)) {
    const first = stretch * STRETCH;
    const here = (await placesIn(db, filters, stretch))
      .map((place) => first + place)
      .filter((seq) => seq >= range.start && seq < range.end);
    found.push(...(order === "asc" ? here : here.reverse()));
    if (found.length >= limit) break;
    if (here.length === 0 && ++misses === MAX_MISSES)
      return { found, gaveUpAt: order === "asc" ? first + STRETCH - 1 : first };
  }
  return { found: found.slice(0, limit) };
}

const postingsOf = (db: Db, { field, values }: Filter) =>
  db.selectFrom("audit_postings").where("field", "=", field).where("value", "in", values);

/** The stretches in which each filter is met, though perhaps not by the same entry. */
async function stretchesWith(db: Db, filters: readonly Filter[], range: Range, order: Order, limit: number) {
  const [leading, ...others] = filters;
  if (!leading || range.start >= range.end) return [];
  let query = db
    .selectFrom(postingsOf(db, leading).select("stretch").as("leading"))
    .select("stretch")
    .distinct()
    .where("stretch", ">=", Math.floor(range.start / STRETCH))
    .where("stretch", "<", Math.ceil(range.end / STRETCH));
  for (const other of others) {
    const alsoThere = postingsOf(db, other).select("stretch").where("stretch", "=", sql.ref<number>("leading.stretch"));
    query = query.where((row) => row.exists(alsoThere));
  }
  return (await query.orderBy("stretch", order).limit(limit).execute()).map(({ stretch }) => stretch);
}

/** In rising order. An entry has one value for a field, so it meets every filter if it is listed once for each. */
async function placesIn(db: Db, filters: readonly Filter[], stretch: number): Promise<number[]> {
  const met = new Uint8Array(STRETCH);
  const places: number[] = [];
  for (const filter of filters) {
    for (const posting of await postingsOf(db, filter).select("places").where("stretch", "=", stretch).execute()) {
      for (const place of JSON.parse(`[${posting.places}]`) as number[]) {
        met[place] = (met[place] ?? 0) + 1;
        if (met[place] === filters.length) places.push(place);
      }
    }
  }
  return places.sort((one, other) => one - other);
}

/** The first values that a field has in the posted entries, by hopping from each to the next. */
export async function postedValues(db: Db, field: Posted, most: number): Promise<string[]> {
  const values: string[] = [];
  while (values.length < most) {
    const next = await db
      .selectFrom("audit_postings")
      .select("value")
      .where("field", "=", field)
      .where("value", ">", values.at(-1) ?? "")
      .orderBy("value")
      .limit(1)
      .executeTakeFirst();
    if (!next) break;
    values.push(next.value);
  }
  return values;
}
