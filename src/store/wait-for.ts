import { type Clock, deferred, type Signal } from "../lib/async/index.ts";
import type { Store } from "./store.ts";

const LOOK_AGAIN_MS = 1000;

export interface Wait {
  readonly topic: string | readonly string[];
  readonly signal: Signal;
  /** Unset, only the signal ends the wait. */
  readonly timeoutMs?: number;
}

/**
 * Asks `look` now, whenever the topic is announced, and once a second in case an announcement was missed.
 * Resolves with its first answer, or with undefined when the wait ends without one.
 */
export async function waitFor<T>(
  { store, clock }: { store: Store; clock: Clock },
  { topic, signal, timeoutMs = Infinity }: Wait,
  look: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const until = clock.monotonic() + timeoutMs;
  let woken = deferred<void>();
  const wake = () => woken.resolve();
  const subscriptions = [topic].flat().map((one) => store.subscribe(one, wake));
  signal.addEventListener("abort", wake);
  try {
    for (;;) {
      const found = await look();
      if (found !== undefined || signal.aborted || clock.monotonic() >= until) return found;
      const cancelTimer = clock.after(Math.min(LOOK_AGAIN_MS, until - clock.monotonic()), wake);
      await woken.promise;
      cancelTimer();
      woken = deferred();
    }
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
    signal.removeEventListener("abort", wake);
  }
}
