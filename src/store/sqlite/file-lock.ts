import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import type { Lock } from "../store.ts";

const MARK = "process-";

export const locksIn = (dataDir: string): string => join(dataDir, "locks");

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
      if (name.startsWith(MARK)) rmSync(path, { force: true });
      file.close();
    },
  };
}

/** Leaves a mark in `data_dir` that says "running" for exactly as long as this process lives. */
export const markAlive = (dataDir: string, processId: string): Lock | null =>
  tryFileLock(locksIn(dataDir), MARK + processId);

/** A mark that says "ended" is cleared away by this look, and is `unknown` from then on. */
export async function markOf(dataDir: string, processId: string): Promise<"running" | "ended" | "unknown"> {
  if (!existsSync(join(locksIn(dataDir), encodeURIComponent(MARK + processId)))) return "unknown";
  const lock = markAlive(dataDir, processId);
  await lock?.release();
  return lock ? "ended" : "running";
}

/** Whether any process, leaving one aside, is running from this `data_dir`. */
export async function isAnyoneIn(dataDir: string, but?: string): Promise<boolean> {
  const marks = existsSync(locksIn(dataDir)) ? readdirSync(locksIn(dataDir)) : [];
  for (const id of marks.flatMap((name) => (name.startsWith(MARK) ? name.slice(MARK.length) : [])))
    if (id !== but && (await markOf(dataDir, id)) === "running") return true;
  return false;
}
