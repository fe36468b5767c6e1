import type { Service } from "../core/health.ts";
import type { Logger } from "../core/logger.ts";
import type { Clock } from "../lib/async/clock.ts";
import type { Store } from "./store.ts";

export interface Chore {
  /** What it does, for the log when it fails: "expire approvals". */
  readonly name: string;
  readonly everyMs: number;
  /** Also runs it whenever this topic is announced. */
  readonly topic?: string;
  run(stopping: AbortSignal): Promise<void>;
}

/** Runs a chore at start and then again and again, never twice at once. A failure is logged, and the next round goes ahead. */
export function repeat(
  { store, clock, logger }: { store: Store; clock: Clock; logger: Logger },
  chore: Chore,
): Service & { wake(): void } {
  const stopping = new AbortController();
  let started = false;
  let running: Promise<void> | undefined;
  let again = false;
  let callOff = () => {};
  let unsubscribe = () => {};

  async function rounds(): Promise<void> {
    do {
      again = false;
      await chore.run(stopping.signal).catch((err) => logger.warn({ err }, `Could not ${chore.name}; will try again.`));
    } while (again && !stopping.signal.aborted);
    running = undefined;
    if (!stopping.signal.aborted) callOff = clock.after(chore.everyMs, wake);
  }

  function wake(): void {
    if (!started || stopping.signal.aborted) return;
    callOff();
    again = true;
    running ??= rounds();
  }

  return {
    wake,
    async start() {
      started = true;
      if (chore.topic) unsubscribe = store.subscribe(chore.topic, wake);
      wake();
      await running;
    },
    async stop() {
      stopping.abort();
      unsubscribe();
      callOff();
      await running;
    },
  };
}
