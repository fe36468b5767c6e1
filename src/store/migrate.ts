import { PropylonError } from "../core/index.ts";
import { MIGRATIONS } from "./migrations/index.ts";
import type { Db, Store } from "./store.ts";

/** The format of stored data is the number of migrations that it has been through. */
export const FORMAT = MIGRATIONS.length;

/** 0 for a database that nothing has been put in. */
export async function formatOf(store: Store, db: Db = store.read): Promise<number> {
  if (!(await store.tablesIn(db)).includes("migrations")) return 0;
  return (await db.selectFrom("migrations").select("number").execute()).length;
}

export function refuseNewer(format: number, what: string): void {
  if (format <= FORMAT) return;
  throw new PropylonError(
    "settings",
    `${what} was written by a newer Propylon (format ${format}; this release reads up to ${FORMAT}). Nothing was changed. Upgrade Propylon, or restore a backup made by this release.`,
  );
}

/** Takes the tables from one format to a later one, inside the caller's transaction. */
export async function migrate(db: Db, from: number, to: number = FORMAT): Promise<void> {
  if (from === 0) {
    await db.schema
      .createTable("migrations")
      .addColumn("number", "integer", (column) => column.primaryKey())
      .execute();
  }
  for (const [index, up] of MIGRATIONS.slice(from, to).entries()) {
    await up(db.schema, db);
    await db
      .insertInto("migrations")
      .values({ number: from + index + 1 })
      .execute();
  }
}
