import { prepared } from "./prepared.ts";
import type { Db } from "./store.ts";

const selectFact = prepared((db, name: string) => db.selectFrom("facts").select("value").where("name", "=", name));

/** Reads one of the small named values that need no table of their own: the freeze, the log's origin, a cursor. */
export async function readFact<T>(db: Db, name: string): Promise<T | undefined> {
  const [row] = (await selectFact(db, name)).rows;
  return row && JSON.parse(row.value);
}

/** Sets a named value; undefined removes it. */
export async function writeFact(db: Db, name: string, fact: unknown): Promise<void> {
  if (fact === undefined) {
    await db.deleteFrom("facts").where("name", "=", name).execute();
    return;
  }
  const value = JSON.stringify(fact);
  await db
    .insertInto("facts")
    .values({ name, value })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
    .execute();
}
