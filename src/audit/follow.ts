import type { Context } from "../context.ts";
import type { Service } from "../core/index.ts";
import { backOff, sleep } from "../lib/async/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { repeat } from "../store/repeat-task.ts";
import type { Entry } from "./entry.ts";
import { findEntries } from "./find-entries.ts";
import { sizeOfLog } from "./tree/stored.ts";

const PAGE = 100;

export interface Follower {
  /** Names its place in the log, which is kept in the database. A new follower starts at the end. */
  readonly name: string;
  readonly events: readonly string[];
  /** Narrows `events`. An entry that it turns down costs no commit of its own. */
  wants?(entry: Entry): boolean;
  /** Called for each entry in order, at least once: it is called again, ever more slowly, until it resolves. */
  deliver(entry: Entry, stopping: AbortSignal): Promise<void>;
  /** Called when an entry that this process failed to deliver waits no longer, as when another has delivered it. */
  relieved?(): void;
}

/** Makes the log an outbox: whatever was committed is delivered, after a crash too, and by one process at a time. */
export function follow(context: Context, follower: Follower): Service {
  const { store, log, clock } = context;
  const fact = `follower:${follower.name}`;
  const wants = (entry: Entry) => follower.events.includes(entry.event) && (follower.wants?.(entry) ?? true);
  let failures = 0;
  // The cursor moves only when something is delivered, and a quiet follower must not search an ever longer stretch.
  let nothingUpTo = -1;

  async function waiting(): Promise<Entry[]> {
    const cursor = Math.max(nothingUpTo, (await readFact<number>(store.read, fact)) ?? -1);
    const size = await sizeOfLog(store.read);
    const search = { event: follower.events, start: cursor + 1, end: size };
    const { rows } = await findEntries(store.read, search, "asc", PAGE);
    if (rows.length === 0) nothingUpTo = size - 1;
    return rows.map((row) => JSON.parse(row.leaf));
  }

  const task = repeat(context, {
    name: `deliver to ${follower.name}`,
    everyMs: 1000,
    wakeOn: (wake) => [log.onEntry((entry) => wants(entry) && wake())],
    async run(stopping) {
      if (failures > 0) await sleep(clock, backOff(failures, 1000, 300_000) - 1000, stopping);
      if (stopping.aborted) return;
      if ((await waiting()).length === 0) {
        if (failures > 0) follower.relieved?.();
        failures = 0;
        return;
      }
      const lock = await store.tryLock(fact);
      if (!lock) return;
      try {
        const page = await waiting();
        for (const entry of page) {
          if (stopping.aborted || lock.lost.aborted) return;
          if (!wants(entry) && entry !== page.at(-1)) continue;
          failures++;
          if (wants(entry)) await follower.deliver(entry, stopping);
          await log.commit((tx) => writeFact(tx.db, fact, entry.seq));
          failures = 0;
        }
        task.wake();
      } finally {
        await lock.release();
      }
    },
  });

  return {
    async start() {
      await log.commit(async ({ db }) => {
        if ((await readFact(db, fact)) !== undefined) return;
        await writeFact(db, fact, (await sizeOfLog(db)) - 1);
      });
      // Not awaited: a receiver that is down must not hold up the gateway's start.
      void task.start();
    },
    async stop() {
      await task.stop();
    },
  };
}
