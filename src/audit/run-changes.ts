// A change of state, and how changes share one transaction, so that one that throws is undone alone.
import { CompiledQuery } from "kysely";
import { PropylonError, Refusal } from "../core/index.ts";
import type { Db, Store } from "../store/store.ts";
import type { Entry, EntryDraft } from "./entry.ts";

/** One change in the making. It is the only writer, so what it reads stays true until it commits. */
export interface Tx {
  readonly db: Db;
  record(draft: EntryDraft): void;
  /** Wakes the topic's subscribers, in every process, after the commit. */
  announce(topic: string): void;
}

/** It awaits nothing but `tx.db` and has no effect outside `tx`, because it blocks all others and may be run again. */
export type Change<T> = (tx: Tx) => Promise<T>;

const SAVEPOINT = CompiledQuery.raw("savepoint change");
const RELEASE = CompiledQuery.raw("release savepoint change");
const UNDO = CompiledQuery.raw("rollback to savepoint change");

type Ran = { readonly value: unknown } | { readonly thrown: unknown };
type Runner = (change: Change<unknown>, tx: Tx, drafts: EntryDraft[]) => Promise<Ran>;

/** Ends a transaction in which a change threw, and had no savepoint to go back to. */
class Spoilt extends Error {}

/**
 * Commits the changes, and with them what `append` makes of their drafts. Few changes throw, and savepoints were an eighth
 * of a write's cost. So the first try has none, and if a change does throw, all are run again with them.
 */
export async function runChanges(
  store: Store,
  changes: readonly Change<unknown>[],
  append: (db: Db, drafts: readonly EntryDraft[], topics: Set<string>) => Promise<Entry[]>,
): Promise<{ ran: Ran[]; entries: Entry[] }> {
  const commitWith = (run: Runner) =>
    store.transaction(async (db, topics) => {
      const drafts: EntryDraft[] = [];
      const tx: Tx = { db, record: (draft) => void drafts.push(draft), announce: (topic) => void topics.add(topic) };
      const ran: Ran[] = [];
      for (const change of changes) ran.push(await run(change, tx, drafts));
      return { ran, entries: await append(db, drafts, topics) };
    });
  try {
    return await commitWith(runBare);
  } catch (error) {
    if (!(error instanceof Spoilt)) throw error;
    return commitWith(runGuarded);
  }
}

const runBare: Runner = async (change, tx) => {
  try {
    return { value: await change(tx) };
  } catch {
    throw new Spoilt();
  }
};

const runGuarded: Runner = async (change, { db, record, announce }, drafts) => {
  const before = drafts.length;
  let savepoint: Promise<unknown> | undefined;
  const tx: Tx = {
    // Most changes only record, and need no savepoint. Statements run in the order in which they are asked for.
    get db() {
      savepoint ??= db.executeQuery(SAVEPOINT);
      // Its failure is met below, perhaps after Node would have ended the process for it.
      savepoint.catch(() => {});
      return db;
    },
    record,
    announce,
  };
  try {
    const value = await change(tx);
    if (savepoint) await savepoint.then(() => db.executeQuery(RELEASE));
    return { value };
  } catch (thrown) {
    drafts.length = before;
    if (isStorageFault(thrown)) throw thrown;
    if (savepoint) await savepoint.then(() => db.executeQuery(UNDO));
    return { thrown };
  }
};

/** A full or failing disk, in SQLite's words or in PostgreSQL's classes 53 and 58. It is no fault of the change. */
function isStorageFault(error: unknown): boolean {
  if (!(error instanceof Error) || error instanceof PropylonError || error instanceof Refusal) return false;
  return "code" in error && /^(SQLITE_(FULL|IOERR|READONLY|CORRUPT)|5[38])/.test(String(error.code));
}
