import { appendFile, lstat, mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Kysely, sql } from "kysely";
import { draftFile } from "../lib/files.ts";
import { migrate } from "../store/migrate.ts";
import type { Db, Row, Store } from "../store/store.ts";
import { type Item, readItems } from "./archive.ts";

// Within both databases' limits on a statement's parameters, and small enough in memory.
const ROWS_PER_INSERT = 200;
const CHARACTERS_PER_INSERT = 1 << 22;

/** Replaces every table with the backup's, in the format that it was made in, and then migrates them. */
export async function loadTables(store: Store, db: Db, file: string, format: number): Promise<void> {
  // Reading past a large file takes longer than a writer may otherwise be silent.
  if (store.dialect === "postgres") await sql`set local idle_in_transaction_session_timeout = 0`.execute(db);
  for (const table of await store.tablesIn(db)) await db.schema.dropTable(table).execute();
  await migrate(db, 0, format);
  const untyped = db as unknown as Kysely<Record<string, Row>>;
  for await (const { table, rows } of inBatches(readItems(file)))
    await untyped.insertInto(table).values(rows).execute();
  await migrate(db, format);
}

async function* inBatches(items: AsyncIterable<Item>) {
  let batch: { table: string; rows: Row[]; characters: number } | undefined;
  for await (const item of items) {
    if (!("row" in item)) continue;
    if (
      batch?.table !== item.table ||
      batch.rows.length >= ROWS_PER_INSERT ||
      batch.characters > CHARACTERS_PER_INSERT
    ) {
      if (batch) yield batch;
      batch = { table: item.table, rows: [], characters: 0 };
    }
    batch.rows.push(item.row);
    for (const cell of Object.values(item.row))
      if (typeof cell === "string" || Buffer.isBuffer(cell)) batch.characters += cell.length;
  }
  if (batch) yield batch;
}

// A fixed name, so that the next restore clears away the drafts of one that was cut off.
const draftOf = (path: string) => draftFile(path, "restoring");

/**
 * An agent can change its home. A link that it left for a folder would lead its files to any place of ours, and a folder
 * that it left for a file would stop the restore after the tables were loaded. The topmost folder is not the agent's.
 */
async function refuseObstacle(dataDir: string, file: string): Promise<void> {
  const parts = file.split("/");
  for (let depth = Math.min(2, parts.length); depth <= parts.length; depth++) {
    const path = join(dataDir, ...parts.slice(0, depth));
    const found = await lstat(path).catch(() => undefined);
    const wanted = depth < parts.length ? "folder" : "file";
    if (found && found.isDirectory() !== (wanted === "folder"))
      throw new Error(
        `${path} is in the way of the backup's ${wanted} of that name. Move it aside, and restore again.`,
      );
  }
}

/** Unpacks the backup's files beside their places, and moves them in only if `load` works. Other files stay. */
export async function withFiles<T>(file: string, dataDir: string, load: () => Promise<T>): Promise<T> {
  const paths = new Set<string>();
  try {
    for await (const item of readItems(file)) {
      if (!("file" in item)) break;
      const path = join(dataDir, item.file);
      if (!paths.has(path)) {
        await refuseObstacle(dataDir, item.file);
        paths.add(path);
        await mkdir(dirname(path), { recursive: true, mode: 0o700 });
        draftOf(path).discard();
      }
      await appendFile(draftOf(path).path, item.bytes, { mode: item.executable ? 0o700 : 0o600 });
    }
    for (const path of paths) draftOf(path).flush();
    const loaded = await load();
    for (const path of paths) {
      // SQLite would play a newer database's journal over the restored one.
      for (const journal of ["-wal", "-shm", "-journal"]) await rm(path + journal, { force: true });
      draftOf(path).commit();
    }
    return loaded;
  } finally {
    for (const path of paths) await rm(draftOf(path).path, { force: true }).catch(() => {});
  }
}
