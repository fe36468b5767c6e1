import { existsSync } from "node:fs";
import { mkdtemp, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import Database from "better-sqlite3";
import { AGENT_KINDS } from "../agents/index.ts";
import { SECRET_KEY_FILE } from "../config/keys.ts";
import type { Item } from "./archive.ts";

const DATABASE = /\.(db|sqlite3?)$/;
const PIECE_BYTES = 1 << 20;
const PROCESS_FILES = AGENT_KINDS.flatMap(({ processFiles }) => processFiles ?? []);

/** Whether a path below `data_dir` belongs in a backup. A restore writes to no other, whatever a backup says. */
export function isKept(path: string): boolean {
  const parts = path.split("/");
  if (parts.some((part) => part === "" || part === "." || part === "..")) return false;
  const isInHomes = PROCESS_FILES.some(
    ({ folder, leftOut }) => parts[0] === folder && !leftOut.some((pattern) => pattern.test(path)),
  );
  return path === SECRET_KEY_FILE || isInHomes;
}

export async function* keptFiles(dataDir: string, wanted: { key: boolean; homes: boolean }): AsyncGenerator<Item> {
  if (wanted.key) yield* piecesOf(join(dataDir, SECRET_KEY_FILE), SECRET_KEY_FILE);
  if (wanted.homes) for (const { folder } of PROCESS_FILES) yield* walk(dataDir, folder);
}

/** A running agent removes files as we look. */
const unlessGone = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? undefined : Promise.reject(error));

async function* walk(dataDir: string, folder: string): AsyncGenerator<Item> {
  for (const entry of (await readdir(join(dataDir, folder), { withFileTypes: true }).catch(unlessGone)) ?? []) {
    const path = `${folder}/${entry.name}`;
    // Links are not followed: an agent could point one at any file of ours.
    if (isKept(path) && entry.isDirectory()) yield* walk(dataDir, path);
    if (isKept(path) && entry.isFile()) yield* steadyPiecesOf(dataDir, path);
  }
}

/** A plain copy of a database that is in use would be torn, and lack whatever is still in its WAL. */
async function* steadyPiecesOf(dataDir: string, path: string): AsyncGenerator<Item> {
  const live = join(dataDir, path);
  if (!DATABASE.test(path)) return yield* piecesOf(live, path);
  const folder = await mkdtemp(join(dataDir, "copy-"));
  try {
    const copy = join(folder, "copy");
    yield* piecesOf((await copyDatabase(live, copy)) ? copy : live, path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** False if it is no sound database, whatever its name. */
async function copyDatabase(from: string, to: string): Promise<boolean> {
  let database: Database.Database | undefined;
  try {
    database = new Database(from, { readonly: true, timeout: 30_000 });
    // In one step, since each write by its owner would start a stepwise copy over.
    await database.backup(to, { progress: () => 2 ** 31 - 1 });
    return true;
  } catch (error) {
    if (isDamage(error) || !existsSync(from)) return false;
    throw error;
  } finally {
    database?.close();
  }
}

/** Whether SQLite, somewhere among the causes, found a file that is not what it wrote. */
export const isDamage = (error: unknown): boolean =>
  error instanceof Error &&
  (("code" in error && /^SQLITE_(CORRUPT|NOTADB)/.test(String(error.code))) || isDamage(error.cause));

async function* piecesOf(from: string, path: string): AsyncGenerator<Item> {
  const file = await open(from).catch(unlessGone);
  if (!file) return;
  try {
    const executable = ((await file.stat()).mode & 0o100) !== 0;
    for (let more = true; more; ) {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(PIECE_BYTES) });
      yield { file: path, executable, bytes: buffer.subarray(0, bytesRead) };
      more = bytesRead === PIECE_BYTES;
    }
  } finally {
    await file.close();
  }
}
