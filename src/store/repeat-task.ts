import type { Logger, Service } from "../core/index.ts";
import type { Clock } from "../lib/async/index.ts";
import type { Store } from "./store.ts";

export interface Task {
  /** What it does, for the log when it fails: "expire approvals". */
  readonly name: string;
  readonly everyMs: number;
  /** Also runs it whenever this topic is announced. */
  readonly topic?: string;
  /** Subscribes to whatever else should run it, and returns the functions that unsubscribe. */
  wakeOn?(wake: () => void): (() => void)[];
  run(stopping: AbortSignal): Promise<void>;
}

/** Runs a task at start and then again and again, never twice at once. A failure is logged, and the next round goes ahead. */
export function repeat(
  { store, clock, logger }: { store: Store; clock: Clock; logger: Logger },
  task: Task,
): Service & { wake(): void; setAlarm(ms: number): void } {
  const stopping = new AbortController();
  let started = false;
  let running: Promise<void> | undefined;
  let again = false;
  let cancelTimer = () => {};
  let cancelAlarm = () => {};
  const subscriptions: (() => void)[] = [];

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
    /** Also runs it once after `ms`, in place of any earlier alarm. */
    setAlarm(ms) {
      cancelAlarm();
      cancelAlarm = clock.after(ms, wake);
    },
    async start() {
      started = true;
      if (task.topic) subscriptions.push(store.subscribe(task.topic, wake));
      subscriptions.push(...(task.wakeOn?.(wake) ?? []));
      wake();
      await running;
    },
    async stop() {
      stopping.abort();
      for (const unsubscribe of subscriptions) unsubscribe();
      cancelTimer();
      await running;
      cancelAlarm();
    },
  };
}
