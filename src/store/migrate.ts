import { PropylonError } from "../contracts/errors.ts";
import { MIGRATIONS } from "./migrations/index.ts";
import type { Store } from "./store.ts";

/** Applies the migrations that the database lacks, all or none. */
export async function migrate(store: Store): Promise<void> {
  await store.transaction(async (db) => {
    await db.schema
      .createTable("migrations")
      .ifNotExists()
      .addColumn("number", "integer", (column) => column.primaryKey())
      .execute();
    const applied = (await db.selectFrom("migrations").select("number").execute()).length;
    if (applied > MIGRATIONS.length) {
      throw new PropylonError(
        "settings",
        `This data was written by a newer Propylon (format ${applied}; this release reads up to ${MIGRATIONS.length}). Nothing was changed. Upgrade Propylon, or restore a backup made by this release.`,
      );
    }
    for (const [index, up] of MIGRATIONS.entries()) {
      if (index < applied) continue;
      await up(db.schema);
      await db
        .insertInto("migrations")
        .values({ number: index + 1 })
        .execute();
    }
  });
}
