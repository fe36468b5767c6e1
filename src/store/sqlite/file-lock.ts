import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import type { Lock } from "../store.ts";

/** Node has no `flock`, but an empty SQLite file held exclusively is one: the kernel frees it when its holder dies. */
export function tryFileLock(folder: string, name: string): Lock | null {
  mkdirSync(folder, { recursive: true });
  const path = join(folder, encodeURIComponent(name));
  const file = new Database(path, { timeout: 0 });
  try {
    file.pragma("journal_mode = MEMORY");
    file.exec("begin exclusive");
  } catch (error) {
    file.close();
    if (error instanceof Database.SqliteError && error.code === "SQLITE_BUSY") return null;
    throw error;
  }
  const lost = new AbortController();
  return {
    lost: lost.signal,
    async release() {
      lost.abort();
      // A process's name is never used again. Removing any other file would let two holders lock two files of one name.
      if (name.startsWith("process-")) rmSync(path, { force: true });
      file.close();
    },
  };
}
