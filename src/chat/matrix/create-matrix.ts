import { isDeepStrictEqual } from "node:util";
import { follow } from "../../audit/follow.ts";
import { type Health, messageOf, type Service } from "../../core/index.ts";
import { backOff, sleep } from "../../lib/async/index.ts";
import { trackNotifier } from "../../notify/notifier-health.ts";
import { repeat } from "../../store/repeat-task.ts";
import type { ChatParts } from "../service.ts";
import { attendRoom } from "./attend-room.ts";
import { noticesFollower } from "./notices.ts";

const MAX_PAUSE_MS = 60_000;

/** Propylon's own Matrix device. Every replica runs this, and the one that gets the lock holds the device. */
export function createMatrix(parts: ChatParts): Service & { health(): Health[] } {
  const { settings, store, clock, logger } = parts;
  const notices = follow(parts, noticesFollower(parts));
  let failures = 0;
  const { health, report, forget } = trackNotifier("matrix", clock);

  function onRound(trouble: string | undefined): void {
    failures = 0;
    report(trouble);
  }

  async function hold(stopping: AbortSignal): Promise<void> {
    const { matrix } = settings.current.notify;
    const lock = matrix && (await store.tryLock("matrix-device"));
    if (!lock) return forget();
    const over = new AbortController();
    const unsubscribe = settings.onChange(({ notify }) => isDeepStrictEqual(notify.matrix, matrix) || over.abort());
    const signal = AbortSignal.any([stopping, lock.lost, over.signal]);
    try {
      await attendRoom(parts, { matrix, signal, onRound });
    } catch (error) {
      if (signal.aborted) return;
      logger.warn({}, `Matrix is not working, and its notices wait. ${messageOf(error)}`);
      report(messageOf(error));
      await sleep(clock, backOff(++failures, 500, MAX_PAUSE_MS), signal);
    } finally {
      over.abort();
      unsubscribe();
      await lock.release();
    }
  }

  const deviceTask = repeat(parts, { name: "hold the Matrix device", everyMs: 1000, run: hold });
  return {
    health,
    async start() {
      await notices.start();
      // Not awaited: a round lasts as long as the connection does.
      void deviceTask.start();
    },
    async stop() {
      await Promise.all([notices.stop(), deviceTask.stop()]);
    },
  };
}
