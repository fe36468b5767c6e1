import type { Logger, Service } from "../core/index.ts";
import type { Clock } from "../lib/async/index.ts";
import type { Store } from "./store.ts";

export interface Task {
  /** What it does, for the log when it fails: "expire approvals". */
  readonly name: string;
  readonly everyMs: number;
  /** Also runs it whenever this topic is announced. */
  readonly topic?: string;
  run(stopping: AbortSignal): Promise<void>;
}

/** Runs a task at start and then again and again, never twice at once. A failure is logged, and the next round goes ahead. */
export function repeat(
  { store, clock, logger }: { store: Store; clock: Clock; logger: Logger },
  task: Task,
): Service & { wake(): void } {
  const stopping = new AbortController();
  let started = false;
  let running: Promise<void> | undefined;
  let again = false;
  let cancelTimer = () => {};
  let unsubscribe = () => {};

  async function rounds(): Promise<void> {
    do {
      again = false;
      await task.run(stopping.signal).catch((err) => logger.warn({ err }, `Could not ${task.name}; will try again.`));
    } while (again && !stopping.signal.aborted);
    running = undefined;
    if (!stopping.signal.aborted) cancelTimer = clock.after(task.everyMs, wake);
  }

  function wake(): void {
    if (!started || stopping.signal.aborted) return;
    cancelTimer();
    again = true;
    running ??= rounds();
  }

  return {
    wake,
    async start() {
      started = true;
      if (task.topic) unsubscribe = store.subscribe(task.topic, wake);
      wake();
      await running;
    },
    async stop() {
      stopping.abort();
      unsubscribe();
      cancelTimer();
      await running;
    },
  };
}
