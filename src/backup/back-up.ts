import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { PropylonError } from "../core/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { formatOf } from "../store/migrate.ts";
import { connectStore, MOVED, RESTORING, refuseIfMarked, type StoreSettings } from "../store/open-store.ts";
import { SQLITE_FILE } from "../store/sqlite/open-sqlite.ts";
import type { Store } from "../store/store.ts";
import { readHeader } from "./archive.ts";
import { type BackupCounts, saveBackup, writeBackup } from "./write-archive.ts";

/** Backs up a gateway, running or not. With `move` it must be stopped, and its data is never served again. */
export async function backUp(settings: StoreSettings, to: string | Writable, move: boolean): Promise<BackupCounts> {
  const nothing = new PropylonError(
    "not_found",
    `There is nothing to back up: no gateway has run on ${settings.database ? "this database" : settings.data_dir}.`,
  );
  if (!settings.database && !existsSync(join(settings.data_dir, SQLITE_FILE))) throw nothing;
  if (typeof to === "string") await refuseToOverwrite(to);
  const store = await connectStore(settings);
  try {
    if ((await formatOf(store)) === 0) throw nothing;
    await refuseIfMarked(store, RESTORING);
    const options = { moved: move };
    const write = () =>
      typeof to === "string" ? saveBackup(store, settings, to, options) : writeBackup(store, settings, to, options);
    return await (move ? handOver(store, write) : write());
  } finally {
    await store.close();
  }
}

/** An older backup may be replaced. A slip that names the settings or the database must not cost them. */
async function refuseToOverwrite(file: string): Promise<void> {
  if (!existsSync(file)) return;
  const found = statSync(file);
  if (found.isFile() && (found.size === 0 || (await readHeader(file).catch(() => false)))) return;
  throw new PropylonError(
    "invalid",
    `${file} is there already and is not a backup, so it was left alone. Name another file.`,
  );
}

/** Marked first, so that no gateway can start, and do something, between the backup and the mark. */
async function handOver(store: Store, write: () => Promise<BackupCounts>): Promise<BackupCounts> {
  const before = await readFact(store.read, MOVED);
  await store.transaction((db) => writeFact(db, MOVED, true));
  try {
    if (!(await store.isAlone()))
      throw new PropylonError(
        "conflict",
        "A gateway is running on this data. Stop it before a move. Nothing was changed.",
      );
    return await write();
  } catch (error) {
    await store.transaction((db) => writeFact(db, MOVED, before));
    throw error;
  }
}
