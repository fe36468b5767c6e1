import { mkdirSync } from "node:fs";
import type { Settings } from "../config/settings.ts";
import { migrate } from "./migrate.ts";
import { openSqlite } from "./sqlite/open-sqlite.ts";
import type { Store } from "./store.ts";

/** Opens the database that the settings name, and brings its tables up to date. */
export async function openStore(settings: Pick<Settings, "data_dir" | "database">): Promise<Store> {
  mkdirSync(settings.data_dir, { recursive: true, mode: 0o700 });
  const store = await openSqlite(settings.data_dir);
  try {
    await migrate(store);
  } catch (error) {
    await store.close();
    throw error;
  }
  return store;
}
