import { mkdtemp, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import Database from "better-sqlite3";
import { SECRET_KEY_FILE } from "../../config/keys.ts";
import type { Item } from "./archive.ts";

/** The homes of managed agents, with their Matrix devices, memories, skills and schedules. */
const AGENT_HOMES = "hermes";

const LEFT_OUT = [
  // Made again when they are needed.
  /\/(\.?cache|(audio|image|document)_cache|__pycache__|node_modules|\.?venv|logs)(\/|$)/,
  // True only of a process that is running now.
  /\/\.hermes\/.*(\.pid|\.lock|\/gateway_state\.json|\/processes\.json)$/,
  /\.(db|sqlite3?)-(wal|shm|journal)$/,
  // Written from the settings at each start, with the settings' secrets.
  /\/\.hermes\/profiles\/[^/]+\/config\.yaml$/,
];

const SQLITE_HEADER = "SQLite format 3\0";
const PIECE_BYTES = 1 << 20;

/** Whether a path below `data_dir` belongs in a backup. A restore writes to no other, whatever a backup says. */
export function isKept(path: string): boolean {
  const parts = path.split("/");
  if (parts.some((part) => part === "" || part === "." || part === "..")) return false;
  return path === SECRET_KEY_FILE || (parts[0] === AGENT_HOMES && !LEFT_OUT.some((pattern) => pattern.test(path)));
}

export async function* keptFiles(dataDir: string, { withKey }: { withKey: boolean }): AsyncGenerator<Item> {
  if (withKey) yield* piecesOf(dataDir, SECRET_KEY_FILE);
  yield* walk(dataDir, AGENT_HOMES);
}

/** A running agent removes files as we look. */
const unlessGone = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? undefined : Promise.reject(error));

async function* walk(dataDir: string, folder: string): AsyncGenerator<Item> {
  for (const entry of (await readdir(join(dataDir, folder), { withFileTypes: true }).catch(unlessGone)) ?? []) {
    const path = `${folder}/${entry.name}`;
    // Links are not followed: an agent could point one at any file of ours.
    if (isKept(path) && entry.isDirectory()) yield* walk(dataDir, path);
    if (isKept(path) && entry.isFile()) yield* piecesOf(dataDir, path);
  }
}

async function* piecesOf(dataDir: string, path: string, from = join(dataDir, path)): AsyncGenerator<Item> {
  const file = await open(from).catch(unlessGone);
  if (!file) return;
  try {
    const executable = ((await file.stat()).mode & 0o100) !== 0;
    for (let position = 0; ; position += PIECE_BYTES) {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(PIECE_BYTES), position });
      const bytes = buffer.subarray(0, bytesRead);
      const isDatabase = position === 0 && bytes.toString("latin1", 0, SQLITE_HEADER.length) === SQLITE_HEADER;
      if (isDatabase && from === join(dataDir, path)) return yield* piecesOfDatabase(dataDir, path);
      yield { file: path, executable, bytes };
      if (bytesRead < PIECE_BYTES) return;
    }
  } finally {
    await file.close();
  }
}

/** A plain copy of a database that is in use would be torn, and lack whatever is still in its WAL. */
async function* piecesOfDatabase(dataDir: string, path: string): AsyncGenerator<Item> {
  const folder = await mkdtemp(join(dataDir, "copy-"));
  try {
    const database = new Database(join(dataDir, path), { readonly: true, timeout: 30_000 });
    // In one step, since each write by its owner would start a stepwise copy over.
    await database.backup(join(folder, "copy"), { progress: () => 2 ** 31 - 1 }).finally(() => database.close());
    yield* piecesOf(dataDir, path, join(folder, "copy"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
