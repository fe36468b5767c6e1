// A change of state, and how changes and their entries share one commit.
import type { Ran, Step } from "../store/steps.ts";
import type { Db, Store } from "../store/store.ts";
import type { Entry, EntryDraft } from "./entry.ts";

/** One change in the making. It is the only writer, so what it reads stays true until it commits. */
export interface Tx {
  readonly db: Db;
  record(draft: EntryDraft): void;
  /** Wakes the topic's subscribers, in every process, after the commit. */
  announce(topic: string): void;
}

/**
 * It awaits nothing but `tx.db` and has no effect outside `tx`. It blocks all others, and it may be run several times,
 * also on guessed answers: only the last run counts.
 */
export type Change<T> = (tx: Tx) => Promise<T>;

/** Announced by every commit that adds entries. */
export const AUDIT_TOPIC = "audit";

/** What one change has come to. */
export interface Made {
  readonly value: unknown;
  readonly drafts: readonly EntryDraft[];
  readonly topics: readonly string[];
}

const stepOf =
  (change: Change<unknown>): Step<Made> =>
  async (db) => {
    const [drafts, topics]: [EntryDraft[], string[]] = [[], []];
    const value = await change({ db, record: (draft) => drafts.push(draft), announce: (topic) => topics.push(topic) });
    return { value, drafts, topics };
  };

/** Commits the changes, and with them what `append` makes of their drafts. One that throws is undone alone. */
export function runChanges(
  store: Store,
  changes: readonly Change<unknown>[],
  append: (db: Db, drafts: readonly EntryDraft[]) => Promise<Entry[]>,
): Promise<{ ran: readonly Ran<Made>[]; entries: Entry[] }> {
  return store.batch(changes.map(stepOf), async (db, ran, topics) => {
    const drafts: EntryDraft[] = [];
    for (const one of ran) {
      if ("thrown" in one) continue;
      for (const draft of one.value.drafts) drafts.push(draft);
      for (const topic of one.value.topics) topics.add(topic);
    }
    if (drafts.length > 0) topics.add(AUDIT_TOPIC);
    return { ran, entries: await append(db, drafts) };
  });
}
