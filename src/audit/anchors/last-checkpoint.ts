import { join } from "node:path";
import type { Context } from "../../context.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { writeWhole } from "../../lib/files.ts";
import { readFact, writeFact } from "../../store/facts.ts";
import type { Db } from "../../store/store.ts";
import { type Checkpoint, findCheckpoints } from "../checkpoint.ts";
import { scanEntries } from "../find-entries.ts";
import { departure, readOrigin } from "../notary.ts";
import { grow, leafHash, rootOf } from "../tree/hash.ts";
import { readFrontier } from "../tree/proofs.ts";
import { storedHashes } from "../tree/stored.ts";
import { destinationsOf, tailOf } from "./destinations.ts";

const FACT = "audit:checkpoint";

/** So that a start takes no longer as the log grows. Older entries count by their stored hashes alone. */
const ENTRIES_REHASHED = 10_000;

const localFile = ({ settings }: Context) => join(settings.current.data_dir, "checkpoint.txt");

/** The newest checkpoint that any replica made for this origin. */
export async function lastCheckpoint(db: Db, origin: string): Promise<Checkpoint | undefined> {
  return findCheckpoints((await readFact<string>(db, FACT)) ?? "").find((found) => found.origin === origin);
}

/** Keeps it in the database, and beside it too: an old copy of the database brings its own old checkpoint along. */
export async function keepCheckpoint(context: Context, { note }: Checkpoint): Promise<void> {
  writeWhole(localFile(context), note, { mode: 0o644 });
  await context.log.commit((tx) => writeFact(tx.db, FACT, note));
}

/** Throws unless the log still begins with everything that the checkpoints within reach say it held. */
export async function checkLog(context: Context): Promise<void> {
  const db = context.store.read;
  const origin = await readOrigin(db);
  if (origin === undefined) {
    const [earlier] = findCheckpoints(await tailOf(localFile(context)));
    if (earlier)
      context.logger.warn({ origin: earlier.origin }, "A new audit log begins where another one used to be.");
    return;
  }
  const anchorFiles = destinationsOf(context.settings.current).filter(({ kind }) => kind === "file");
  const found = new Map([["the database", await lastCheckpoint(db, origin)]]);
  for (const file of [localFile(context), ...anchorFiles.map(({ target }) => target)]) {
    const newest = findCheckpoints(await tailOf(file)).findLast((checkpoint) => checkpoint.origin === origin);
    if (![...found.values()].some((other) => other?.note === newest?.note)) found.set(file, newest);
  }

  for (const [place, checkpoint] of found) {
    if (!checkpoint) continue;
    const fault = await departure(db, checkpoint)
      .then((departed) => departed ?? editedEntry(db, checkpoint))
      .catch((error) =>
        error instanceof PropylonError && error.code === "failed" ? messageOf(error) : Promise.reject(error),
      );
    if (!fault) continue;
    throw new PropylonError(
      "failed",
      `The audit log does not match its last checkpoint, in ${place}: ${fault.replace(/\.$/, "")}. The database was changed, or an old copy was put in its place, so the gateway did not start. Use \`propylon restore\` with a backup. To go on from this data instead, frozen and under a new origin, run \`propylon backup FILE\` and then \`propylon restore FILE\`.`,
    );
  }
}

async function editedEntry(db: Db, { size, root }: Checkpoint): Promise<string | undefined> {
  const hashes = storedHashes(db);
  const start = Math.max(0, size - ENTRIES_REHASHED);
  const frontier = await readFrontier(hashes, start);
  let seq = start;
  for await (const rows of scanEntries(db, { start, end: size })) {
    const stored = await hashes.read(rows.map((_, offset) => ({ level: 0, end: seq + offset + 1 })));
    for (const [offset, { leaf }] of rows.entries()) {
      const hash = leafHash(leaf);
      if (!stored[offset]?.equals(hash)) return `entry ${seq} was changed`;
      grow(frontier, seq++, hash);
    }
  }
  return rootOf(frontier).equals(root) ? undefined : `an entry from ${start} to ${size - 1} was changed`;
}
