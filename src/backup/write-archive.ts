import { createWriteStream, existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { VERSION } from "../config/version.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { draftFile } from "../lib/files.ts";
import { formatOf } from "../store/migrate.ts";
import type { StoreSettings } from "../store/open-store.ts";
import type { Store } from "../store/store.ts";
import { ARCHIVE, lineOf } from "./archive.ts";
import { keptFiles } from "./kept-files.ts";

const CHUNK_CHARACTERS = 1 << 16;

export interface BackupOptions {
  /** Its source will never be served again. */
  readonly moved?: boolean;
  /** Leaves the agents' homes out. */
  readonly tablesOnly?: boolean;
}

export interface BackupCounts {
  readonly entries: number;
  readonly files: number;
}

/** Writes one moment of the database, whichever release made it, and the files that go with it. */
export async function writeBackup(
  store: Store,
  settings: StoreSettings,
  to: Writable,
  { moved = false, tablesOnly = false }: BackupOptions,
): Promise<BackupCounts> {
  const files = new Set<string>();
  let entries = 0;

  async function* text() {
    const made_at = new Date().toISOString();
    yield lineOf({ archive: ARCHIVE, version: VERSION, format: await formatOf(store), made_at, moved });
    for await (const item of keptFiles(settings.data_dir, { key: !settings.secret_key, homes: !tablesOnly })) {
      if ("file" in item) files.add(item.file);
      yield lineOf(item);
    }
    let chunk = "";
    for await (const item of store.dump()) {
      if (item.table === "audit_entries") entries++;
      if (item.table !== "migrations") chunk += lineOf(item);
      if (chunk.length < CHUNK_CHARACTERS) continue;
      yield chunk;
      chunk = "";
    }
    yield chunk + lineOf({ end: true });
  }

  await pipeline(text, createGzip(), to);
  return { entries, files: files.size };
}

/** The file appears whole and durable, or not at all, and only its owner can read it. */
export async function saveBackup(
  store: Store,
  settings: StoreSettings,
  file: string,
  options: BackupOptions,
): Promise<BackupCounts> {
  const draft = draftFile(file, `${process.pid}.part`);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const counts = await writeBackup(
      store,
      settings,
      createWriteStream(draft.path, { mode: 0o600, flags: "wx" }),
      options,
    );
    draft.commit();
    return counts;
  } catch (cause) {
    if (existsSync(draft.path)) draft.discard();
    throw new PropylonError("failed", `Could not write the backup ${file}: ${messageOf(cause)}. Nothing was changed.`, {
      cause,
    });
  }
}

/** A backup that nobody asked for, made before data is changed in a way that cannot be undone. Returns its path. */
export async function keepBackup(
  store: Store,
  settings: StoreSettings,
  label: string,
  options: BackupOptions = {},
): Promise<string> {
  const file = join(settings.data_dir, "backups", `${stampOfNow()}-${label}.gz`);
  await saveBackup(store, settings, file, options);
  return file;
}

export const stampOfNow = (): string => new Date().toISOString().replace(/[-:.]/g, "");
