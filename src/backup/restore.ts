import { existsSync, mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { AuditLog } from "../audit/audit-log.ts";
import { beginOrigin, readOrigin } from "../audit/notary.ts";
import type { Tx } from "../audit/run-changes.ts";
import { readTree } from "../audit/tree/proofs.ts";
import { sizeOfLog, storedHashes } from "../audit/tree/stored.ts";
import { CHAT_SERVICES } from "../chat/index.ts";
import { SECRET_KEY_FILE } from "../config/keys.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { revokeEverythingIssued } from "../identity/issued.ts";
import { afterRestore as interruptJobs } from "../jobs/sweep.ts";
import { systemClock } from "../lib/async/index.ts";
import { afterRestore as pauseSchedules } from "../schedules/changes.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { formatOf, refuseNewer } from "../store/migrate.ts";
import { connectStore, MOVED, RESTORING, type StoreSettings } from "../store/open-store.ts";
import { isAnyoneIn } from "../store/sqlite/file-lock.ts";
import { SQLITE_FILE } from "../store/sqlite/open-sqlite.ts";
import type { Store } from "../store/store.ts";
import { afterRestore as doubtWrites } from "../writes/upkeep.ts";
import { type Header, readHeader, readItems } from "./archive.ts";
import { isDamage, isKept } from "./kept-files.ts";
import { loadTables, withFiles } from "./load.ts";
import { keepBackup, stampOfNow } from "./write-archive.ts";

export interface Restored {
  readonly origin: string | undefined;
  readonly entries: number;
  readonly madeAt: string;
  /** Where the data that was there before is kept. */
  readonly replaced: string | undefined;
}

/** What a restore leaves for the next, should it be cut off. */
interface Unfinished {
  readonly move: boolean;
  readonly replaced: string | undefined;
}

const quiet = { debug() {}, info() {}, warn() {}, error() {} };

const refusal = (why: string) => new PropylonError("conflict", `${why} Nothing was changed.`);
const RUNNING = "A gateway is running on this data. Stop it first, and every replica of it.";

/**
 * Loads a backup in one transaction, together with all that follows from its age, so that no crash can leave old data
 * that is not frozen. With `move` nothing has happened since the backup, and everything carries on as it was.
 */
export async function restore(settings: StoreSettings, file: string, move: boolean): Promise<Restored> {
  refuseStranger(settings.data_dir);
  const header = await examine(file, settings, move);
  const { store, replaced } = await openAlone(settings, move);
  const log = new AuditLog({ store, clock: systemClock, logger: quiet, redact: (text) => text });
  try {
    const load = async (tx: Tx) => {
      await loadTables(store, tx.db, file, header.format);
      await writeFact(tx.db, MOVED, undefined);
      await writeFact(tx.db, RESTORING, { move, replaced } satisfies Unfinished);
      // Again, since unpacking takes a while and a supervisor may have started one. It would go on with the old data in mind.
      if (!(await store.isAlone())) throw refusal(RUNNING);
      const entries = await sizeOfLog(tx.db);
      if (move) tx.record({ event: "gateway.moved", database: store.dialect });
      else await startOver(tx, header, entries);
      return { entries, origin: await readOrigin(tx.db) };
    };
    const restored = await withFiles(file, settings.data_dir, () => log.commit(load));
    await store.transaction((db) => writeFact(db, RESTORING, undefined));
    return { ...restored, madeAt: header.made_at, replaced };
  } catch (cause) {
    const halfDone = await readFact(store.read, RESTORING).catch(() => undefined);
    const more = halfDone
      ? "\nThe tables are replaced already, and no gateway will start until a restore has finished."
      : "";
    throw new PropylonError("failed", `Could not restore ${file}: ${messageOf(cause)}${more}`, { cause });
  } finally {
    await log.close();
    await store.close();
  }
}

/** The world has moved on since any backup. */
async function startOver(tx: Tx, header: Header, size: number): Promise<void> {
  const head = await readTree(storedHashes(tx.db), size);
  const previous_origin = await readOrigin(tx.db);
  // The old origin may have signed entries after this head, and must never sign others in their place.
  const origin = await beginOrigin(tx.db, head);
  const previous = { previous_origin, previous_size: size, previous_root: head.root.toString("base64") };
  tx.record({ event: "gateway.restored", origin, ...previous, backup_made_at: header.made_at });
  await doubtWrites(tx);
  await interruptJobs(tx);
  await pauseSchedules(tx, systemClock.now());
  await revokeEverythingIssued(tx, systemClock.now());
  for (const service of Object.values(CHAT_SERVICES)) await service.afterRestore(tx.db);
}

/** What root restored would be root's alone, and the gateway could not start on it. */
function refuseStranger(dataDir: string): void {
  const owner = statSync(dataDir, { throwIfNoEntry: false })?.uid ?? 0;
  if (process.getuid?.() === 0 && owner !== 0)
    throw refusal(
      `${dataDir} belongs to another user. Restore as that user: sudo -u '#${owner}' propylon restore FILE.`,
    );
}

/** Reads the whole backup before anything is touched. */
async function examine(file: string, settings: StoreSettings, move: boolean): Promise<Header> {
  const header = await readHeader(file);
  refuseNewer(header.format, file);
  if (move && !header.moved)
    throw refusal(
      `${file} was not made with \`backup --move\`, so its gateway may have gone on. Restore it without --move.`,
    );
  let secretKey: string | undefined;
  for await (const item of readItems(file)) {
    if (!("file" in item)) continue;
    if (!isKept(item.file)) throw refusal(`${file} holds a file that no backup does: ${item.file}.`);
    if (item.file === SECRET_KEY_FILE) secretKey = item.bytes.toString().trim();
  }
  // Another key would change the log's, and make what the old one sealed unreadable.
  if (move && secretKey !== undefined && secretKey !== (settings.secret_key ?? secretKey))
    throw refusal(
      `A move keeps its keys: set \`secret_key\` to what is in ${SECRET_KEY_FILE} in the old \`data_dir\`.`,
    );
  if (move && secretKey === undefined && settings.secret_key === undefined)
    throw refusal("A move keeps its keys: set `secret_key` as it was in the old settings.");
  return header;
}

/** Opens the database for us alone, with whatever it holds saved elsewhere. */
async function openAlone(settings: StoreSettings, move: boolean): Promise<{ store: Store; replaced?: string }> {
  let store: Store | undefined;
  try {
    store = await connectStore(settings);
    if (!(await store.isAlone())) throw refusal(RUNNING);
    if ((await formatOf(store)) === 0) return { store };
    const unfinished = await readFact<Unfinished>(store.read, RESTORING);
    // That one may have replaced data which had gone on, and whose writes a move would send again.
    if (move && unfinished?.move === false)
      throw refusal("The restore that was cut off here was not a move. Run it again without --move.");
    // No gateway has served what it left.
    if (unfinished) return { store, replaced: unfinished.replaced };
    if (move) throw refusal("A move needs an empty database, and this one has been used.");
    return { store, replaced: await keepBackup(store, settings, "before-restore") };
  } catch (error) {
    await store?.close();
    if (!isDamage(error) || settings.database) throw error;
    if (await isAnyoneIn(settings.data_dir)) throw refusal(RUNNING);
    const replaced = setAside(settings.data_dir);
    return { store: await connectStore(settings), replaced };
  }
}

/** A damaged database is the usual reason for a restore. It cannot be backed up, so it is kept as it is. */
function setAside(dataDir: string): string {
  const folder = join(dataDir, "backups", `${stampOfNow()}-damaged`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of [SQLITE_FILE, `${SQLITE_FILE}-wal`, `${SQLITE_FILE}-shm`, SECRET_KEY_FILE])
    if (existsSync(join(dataDir, name))) renameSync(join(dataDir, name), join(folder, name));
  return folder;
}
