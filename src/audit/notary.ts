import { randomBytes } from "node:crypto";
import type { Context } from "../context.ts";
import { PropylonError } from "../core/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import type { Db } from "../store/store.ts";
import { type Checkpoint, checkpointText } from "./checkpoint.ts";
import { createSigner, type Signer } from "./signed-note.ts";
import { readTree, type Tree } from "./tree/proofs.ts";
import { sizeOfLog, storedHashes } from "./tree/stored.ts";

const ORIGIN = "audit:origin";
const VERIFIER_KEY = "audit:key";

/** Signs for one log. It signs only what is committed, and never two trees that contradict each other. */
export interface Notary extends Signer {
  readonly origin: string;
  /** A checkpoint of the first `size` entries; unset, of all. */
  checkpoint(size?: number): Promise<Checkpoint>;
}

export const readOrigin = (db: Db) => readFact<string>(db, ORIGIN);

/** Gives the log a name that no log has had. One that goes on from an older head names that head. */
export async function beginOrigin(db: Db, after?: Tree): Promise<string> {
  const head = after ? `/after/${after.size}-${after.root.toString("hex", 0, 8)}` : "";
  const origin = `propylon/${randomBytes(8).toString("hex")}${head}`;
  await writeFact(db, ORIGIN, origin);
  await writeFact(db, VERIFIER_KEY, undefined);
  return origin;
}

/** How the log departs from what it once was, if it does. */
export async function departure(db: Db, was: Tree): Promise<string | undefined> {
  const size = await sizeOfLog(db);
  if (size < was.size) return `it has ${size} entries, and ${was.size} were signed`;
  const { root } = await readTree(storedHashes(db), was.size);
  return root.equals(was.root) ? undefined : `its first ${was.size} entries are not the ones that were signed`;
}

export async function openNotary({ store, log, keys, logger }: Context): Promise<Notary> {
  const { origin, signer, previousKey } = await log.commit(async (tx) => {
    const origin = (await readOrigin(tx.db)) ?? (await beginOrigin(tx.db));
    const signer = createSigner(origin, keys.derive("audit checkpoints"));
    const previousKey = await readFact<string>(tx.db, VERIFIER_KEY);
    if (previousKey === signer.verifierKey) return { origin, signer };
    await writeFact(tx.db, VERIFIER_KEY, signer.verifierKey);
    if (previousKey) tx.record({ event: "audit.rekeyed", previous_key: previousKey, key: signer.verifierKey });
    return { origin, signer, previousKey };
  });
  if (previousKey) logger.warn({ key: signer.verifierKey }, "The secret key has changed, and the log's key with it.");
  let largest: Tree | undefined;

  return {
    ...signer,
    origin,
    async checkpoint(asked) {
      if ((await readFact(store.read, VERIFIER_KEY)) !== signer.verifierKey) {
        throw new PropylonError(
          "conflict",
          "Another replica started with a different secret key, so this one signs nothing. Give all the same `secret_key`.",
        );
      }
      // A database that fails over to a standby which was behind goes back in time under a running gateway.
      const departed = largest && (await departure(store.read, largest));
      if (departed) throw new PropylonError("failed", `The audit log has changed: ${departed}. Nothing is signed.`);
      const size = await sizeOfLog(store.read);
      if (asked !== undefined && asked > size)
        throw new PropylonError("not_found", `The log has ${size} entries, not ${asked}.`);
      const tree = await readTree(storedHashes(store.read), asked ?? size);
      if (tree.size > (largest?.size ?? 0)) largest = tree;
      return { ...tree, origin, note: signer.sign(checkpointText(origin, tree)) };
    },
  };
}
