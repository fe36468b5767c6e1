import { isDeepStrictEqual } from "node:util";
import { type Follower, follow } from "../audit/follow.ts";
import type { Settings } from "../config/settings.ts";
import type { Context } from "../context.ts";
import { type Health, messageOf, type Service } from "../core/index.ts";
import { backOff, sleep } from "../lib/async/index.ts";
import { trackNotifier } from "../notify/notifier-health.ts";
import { repeat } from "../store/repeat-task.ts";
import { askedWaitIn } from "./conversation/messenger.ts";

const MAX_PAUSE_MS = 60_000;

export interface Attendance<Config> {
  readonly config: Config;
  /** Aborts when the gateway stops, the lock is lost, or `config` changes. */
  readonly signal: AbortSignal;
  /** Called after each round, with what is wrong if anything is. */
  onRound(trouble: string | undefined): void;
}

interface Connection<Config> {
  /** The service's name, as people write it. */
  readonly title: string;
  readonly lock: string;
  /** Turns the log's entries into stored notices. It needs no connection, so any replica does it. */
  readonly follower: Follower;
  /** The settings that a connection is made with; undefined while there are none. */
  configIn(settings: Settings): Config | undefined;
  /** Connects, and works until the signal aborts or something fails. */
  attend(attendance: Attendance<Config>): Promise<void>;
}

/** Keeps one connection to a chat service among all replicas: each runs this, and the one that gets the lock connects. */
export function holdConnection<Config>(
  context: Context,
  connection: Connection<Config>,
): Service & { health(): Health[] } {
  const { settings, store, clock, logger } = context;
  const { title, configIn } = connection;
  const notices = follow(context, connection.follower);
  let failures = 0;
  const { health, report, forget } = trackNotifier(title.toLowerCase(), clock);

  function onRound(trouble: string | undefined): void {
    failures = 0;
    report(trouble);
  }

  async function hold(stopping: AbortSignal): Promise<void> {
    const config = configIn(settings.current);
    const lock = config && (await store.tryLock(connection.lock));
    if (!config || !lock) return forget();
    const over = new AbortController();
    const unsubscribe = settings.onChange((next) => isDeepStrictEqual(configIn(next), config) || over.abort());
    const signal = AbortSignal.any([stopping, lock.lost, over.signal]);
    try {
      await connection.attend({ config, signal, onRound });
    } catch (error) {
      if (signal.aborted) return;
      logger.warn({}, `${title} is not working, and its notices wait. ${messageOf(error)}`);
      report(messageOf(error));
      await sleep(clock, askedWaitIn(error) ?? backOff(++failures, 500, MAX_PAUSE_MS), signal);
    } finally {
      over.abort();
      unsubscribe();
      await lock.release();
    }
  }

  const task = repeat(context, { name: `stay connected to ${title}`, everyMs: 1000, run: hold });
  return {
    health,
    async start() {
      await notices.start();
      // Not awaited: a round lasts as long as the connection does.
      void task.start();
    },
    async stop() {
      await Promise.all([notices.stop(), task.stop()]);
    },
  };
}
