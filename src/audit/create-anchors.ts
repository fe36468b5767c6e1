import type { Context } from "../context.ts";
import { messageOf, type Service } from "../core/index.ts";
import { backOff, deferred } from "../lib/async/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { repeat } from "../store/repeat-task.ts";
import { type Destination, destinationsOf } from "./anchors/destinations.ts";
import { checkLog, keepCheckpoint, lastCheckpoint } from "./anchors/last-checkpoint.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { expireContent } from "./content.ts";
import { type Notary, openNotary } from "./notary.ts";
import { timeOfEntry } from "./times.ts";

const LAST_ROUND_MS = 2000;

/** What a destination last took, and why it has taken nothing since. */
interface Delivery {
  readonly size: number;
  readonly at?: number;
  readonly error?: string;
}

export interface AnchorState extends Delivery, Pick<Destination, "id" | "kind" | "target"> {
  /** `behind` is ordinary: entries wait for the next round. */
  readonly state: "current" | "behind" | "failing";
  /** How long the oldest entry that it lacks has waited; 0 when it lacks none. */
  readonly ageMs: number;
}

export interface Anchors extends Service {
  readonly notary: Notary;
  /** The same on every replica. */
  states(): Promise<AnchorState[]>;
}

/** Throws if the log does not match its last checkpoint. Once started, it signs, anchors and expires on a timer. */
export async function createAnchors(context: Context): Promise<Anchors> {
  const { settings, store, log, clock, logger } = context;
  await checkLog(context);
  const notary = await openNotary(context);
  const destinations = settings.derive(destinationsOf);
  const factOf = ({ id }: Destination) => `audit:anchor:${notary.origin}:${id}`;
  const deliveryTo = async (to: Destination) => (await readFact<Delivery>(store.read, factOf(to))) ?? { size: 0 };
  const usualMs = () => settings.current.audit.anchor_seconds * 1000;
  const sending = new Map<string, Promise<boolean>>();
  let failures = 0;

  async function anchor(to: Destination, { size, note }: Checkpoint, signal: AbortSignal): Promise<boolean> {
    const before = await deliveryTo(to);
    if (before.size >= size) return true;
    const after: Delivery = await to.send(note, signal).then(
      () => ({ size, at: clock.now() }),
      (error) => ({ ...before, error: settings.redact(messageOf(error)) }),
    );
    if (after.error && (signal.aborted || after.error === before.error)) return false;
    if (after.error) logger.warn({ anchor: to.target, error: after.error }, "Could not anchor; will try again.");
    await log.commit((tx) => writeFact(tx.db, factOf(to), after));
    return !after.error;
  }

  function sendOnce(to: Destination, checkpoint: Checkpoint, signal: AbortSignal): Promise<boolean> {
    const open =
      sending.get(to.id) ??
      anchor(to, checkpoint, signal)
        .catch(() => false)
        .finally(() => sending.delete(to.id));
    sending.set(to.id, open);
    return open;
  }

  /** Whether all worked. One that hangs, such as a file on a dead mount, is left behind after `waitMs`. */
  async function allSent(signal: AbortSignal, sends: Iterable<Promise<boolean>>, waitMs: number): Promise<boolean> {
    const over = deferred<boolean[]>();
    const giveUp = () => over.resolve([false]);
    const cancelTimer = clock.after(waitMs, giveUp);
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    const outcomes = await Promise.race([Promise.all(sends), over.promise]);
    signal.removeEventListener("abort", giveUp);
    cancelTimer();
    return outcomes.every(Boolean);
  }

  async function round(signal: AbortSignal, waitMs = usualMs()): Promise<void> {
    const lock = await store.tryLock("anchors");
    if (!lock) return;
    try {
      failures++;
      const checkpoint = await notary.checkpoint();
      const last = await lastCheckpoint(store.read, notary.origin);
      // Sent first: our own full disk must not keep a checkpoint from the anchors.
      const sends = destinations().map((to) => sendOnce(to, checkpoint, signal));
      if (checkpoint.size > (last?.size ?? 0)) await keepCheckpoint(context, checkpoint);
      if (await allSent(signal, sends, waitMs)) failures = 0;
    } finally {
      await lock.release();
    }
  }

  const anchoring = repeat(context, {
    name: "anchor the log",
    get everyMs() {
      return failures === 0 ? usualMs() : backOff(failures, 1000, usualMs());
    },
    wakeOn: (wake) => [settings.onChange(wake)],
    run: round,
  });
  const tasks = [anchoring, expireContent(context)];

  return {
    notary,

    states: () =>
      Promise.all(
        destinations().map(async (to) => {
          const delivery = await deliveryTo(to);
          const waitingSince = await timeOfEntry(store.read, delivery.size);
          const state = delivery.error ? "failing" : waitingSince === undefined ? "current" : "behind";
          const ageMs = Math.max(0, clock.now() - (waitingSince ?? Infinity));
          return { id: to.id, kind: to.kind, target: settings.redact(to.target), ...delivery, state, ageMs };
        }),
      ),

    async start() {
      // Not awaited: an anchor that is down must not hold up the gateway's start.
      for (const task of tasks) void task.start();
    },

    async stop() {
      await Promise.all(tasks.map((task) => task.stop()));
      await allSent(AbortSignal.timeout(LAST_ROUND_MS), sending.values(), LAST_ROUND_MS);
      await round(AbortSignal.timeout(LAST_ROUND_MS), LAST_ROUND_MS).catch((err) =>
        logger.warn({ err }, "Could not anchor the log before stopping."),
      );
    },
  };
}
