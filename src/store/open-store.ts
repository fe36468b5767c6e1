import { mkdirSync } from "node:fs";
import type { Settings } from "../config/settings.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { readFact } from "./facts.ts";
import { FORMAT, formatOf, migrate, refuseNewer } from "./migrate.ts";
import { openSqlite } from "./sqlite/open-sqlite.ts";
import type { Store } from "./store.ts";

/** Set on data that `backup --move` has handed over. */
export const MOVED = "moved";
/** Set from when a restore has loaded the tables until it has put their files, the secret key among them, in place. */
export const RESTORING = "restoring";

const WHY_REFUSED = {
  [MOVED]:
    "This data was handed over by `propylon backup --move`, and serving it too could repeat writes. Point the settings at its new home, or take it back with `propylon restore FILE`.",
  [RESTORING]:
    "A restore of this data was cut off before its keys and files were in place. Run the same `propylon restore` again.",
};

export type StoreSettings = Pick<Settings, "data_dir" | "database" | "secret_key">;

/** Opens the database that the settings name, and leaves its tables as they are. */
export async function connectStore({ data_dir, database }: StoreSettings): Promise<Store> {
  try {
    mkdirSync(data_dir, { recursive: true, mode: 0o700 });
    if (database === undefined) return await openSqlite(data_dir);
    return await (await import("./postgres/open-postgres.ts")).openPostgres(database, data_dir);
  } catch (cause) {
    if (cause instanceof PropylonError) throw cause;
    throw new PropylonError("failed", `Could not open the data in ${data_dir}: ${messageOf(cause)}`, { cause });
  }
}

/** Opens the database that the settings name, and brings its tables up to date, after `backUp` if there are any. */
export async function openStore(
  settings: StoreSettings,
  backUp: (store: Store, format: number) => Promise<unknown>,
): Promise<Store> {
  const store = await connectStore(settings);
  try {
    const found = await formatOf(store);
    refuseNewer(found, "This data");
    if (found > 0) for (const mark of [MOVED, RESTORING] as const) await refuseIfMarked(store, mark);
    if (found === FORMAT) return store;
    if (found > 0) await backUp(store, found);
    // Another replica may have got there first.
    await store.transaction(async (db) => migrate(db, await formatOf(store, db)));
    return store;
  } catch (cause) {
    await store.close();
    if (cause instanceof PropylonError) throw cause;
    throw new PropylonError("failed", `Could not prepare the database: ${messageOf(cause)}`, { cause });
  }
}

export async function refuseIfMarked(store: Store, mark: keyof typeof WHY_REFUSED): Promise<void> {
  if (await readFact(store.read, mark)) throw new PropylonError("settings", WHY_REFUSED[mark]);
}
