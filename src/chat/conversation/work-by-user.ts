import type { Context } from "../../context.ts";
import { messageOf, type Service } from "../../core/index.ts";
import { backOff, sleep } from "../../lib/async/index.ts";
import { repeat } from "../../store/repeat-task.ts";
import { askedWaitIn, faultOf } from "./messenger.ts";

const MAX_PAUSE_MS = 30_000;
/** Whoever unblocks a bot nearly always writes to it, which ends this pause. */
const BLOCKED_PAUSE_MS = 15 * 60_000;

interface Work {
  /** What it does for a user, for the log: "send to". */
  readonly name: string;
  readonly topic: string;
  usersWaiting(): Promise<string[]>;
  /** Does the user's next piece of work, which has failed so many times. False when there was none. */
  step(user: string, failures: number): Promise<boolean>;
}

export interface WorkByUser extends Service {
  /** Whether its work for a user has failed, and waits to be tried again. */
  isPaused(user: string): boolean;
  /** Tries again now, unless the service has asked us to wait. */
  retry(user: string): void;
}

/** Works through each user's queue in order, and through all users' at once, so that one who is stuck holds up nobody else. */
export function workByUser(context: Context, work: Work): WorkByUser {
  const { clock, logger } = context;
  const busy = new Map<string, Promise<void>>();
  const pauses = new Map<string, { readonly isAskedFor: boolean; end(): void }>();

  async function pause(user: string, error: unknown, failures: number, stopping: AbortSignal): Promise<void> {
    if (stopping.aborted) return;
    if (failures === 1)
      logger.warn({ user }, `Could not ${work.name} a chat user; will try again. ${messageOf(error)}`);
    const askedMs = askedWaitIn(error);
    const ms = askedMs ?? (faultOf(error) === "blocked" ? BLOCKED_PAUSE_MS : backOff(failures, 250, MAX_PAUSE_MS));
    const over = new AbortController();
    pauses.set(user, { isAskedFor: askedMs !== undefined, end: () => over.abort() });
    await sleep(clock, ms, over.signal);
    pauses.delete(user);
  }

  async function drain(user: string, stopping: AbortSignal): Promise<void> {
    for (let failures = 0; !stopping.aborted; ) {
      try {
        if (!(await work.step(user, failures))) return;
        failures = 0;
      } catch (error) {
        await pause(user, error, ++failures, stopping);
      }
    }
  }

  const task = repeat(context, {
    name: `${work.name} chat users`,
    everyMs: 5000,
    topic: work.topic,
    async run(stopping) {
      for (const user of await work.usersWaiting()) {
        if (busy.has(user)) continue;
        const drained = drain(user, stopping).then(() => {
          busy.delete(user);
          // More may have come between its last look and now.
          task.wake();
        });
        busy.set(user, drained);
      }
    },
  });

  return {
    start: task.start,
    async stop() {
      await task.stop();
      for (const { end } of pauses.values()) end();
      await Promise.all(busy.values());
    },
    isPaused: (user) => pauses.has(user),
    retry(user) {
      if (pauses.get(user)?.isAskedFor === false) pauses.get(user)?.end();
    },
  };
}
