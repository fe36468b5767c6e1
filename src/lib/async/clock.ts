import type { Signal } from "./signal.ts";

export interface Clock {
  /** Milliseconds since the epoch, for times that are stored or shown. It jumps when somebody sets the clock. */
  now(): number;
  /** Milliseconds since some fixed moment, for measuring durations. It never jumps. */
  monotonic(): number;
  /** Runs `action` once after `ms`, and returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
}

const MAX_TIMER = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, action) {
    // Node fires a longer timer at once.
    let timer: NodeJS.Timeout;
    const arm = (left: number) => {
      timer = left > MAX_TIMER ? setTimeout(arm, MAX_TIMER, left - MAX_TIMER) : setTimeout(action, Math.max(0, left));
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
};

/** Whole milliseconds since a reading of `clock.monotonic()`. */
export const msSince = (clock: Clock, start: number): number => Math.round(clock.monotonic() - start);

/** Runs `action` after `firstMs` and then every `ms`, until the returned function is called. */
export function every(clock: Clock, ms: number, action: () => void, firstMs = ms): () => void {
  let cancel = clock.after(firstMs, function tick() {
    cancel = clock.after(ms, tick);
    action();
  });
  return () => cancel();
}

/** Resolves after `ms`, or as soon as `signal` aborts. It never rejects. */
export function sleep(clock: Clock, ms: number, signal?: Signal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const done = () => {
      cancelTimer();
      signal?.removeEventListener("abort", done);
      resolve();
    };
    const cancelTimer = clock.after(ms, done);
    signal?.addEventListener("abort", done);
  });
}

/** The pause before try number `failures + 1`: it doubles from `firstMs` up to `longestMs`. */
export function backOff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** Math.max(0, failures - 1));
}
