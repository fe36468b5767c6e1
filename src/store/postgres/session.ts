import type pg from "pg";
import { sleep, systemClock } from "../../lib/async/index.ts";
import type { Lock } from "../store.ts";
import { connect, drop, lockNumber, pause } from "./connections.ts";

export const CHANNEL = "propylon";

const PING_EVERY_MS = 2000;
/** Shorter than the server waits before it frees our locks, so that we know that we have lost them first. */
const PING_ANSWER_MS = 15_000;

export interface PostgresSession {
  /** Runs one step on the connection, after the steps before it. Undefined while there is none, or if it is lost. */
  use<T>(step: (client: pg.Client) => Promise<T>): Promise<T | undefined>;
  tryLock(name: string): Promise<Lock | null>;
  close(): Promise<void>;
}

export interface SessionParts {
  readonly url: string;
  /** Runs on each new connection. */
  greet(client: pg.Client): Promise<void>;
  hear(payload: string): void;
  /** The server has stopped answering, so other connections to it are as good as dead. */
  onSilence(): void;
  /** Ends the attempts to reconnect. */
  readonly over: AbortSignal;
}

/** The connection that listens and holds locks. It is replaced as soon as it is lost. */
export async function openSession({ url, greet, hear, onSilence, over }: SessionParts): Promise<PostgresSession> {
  const held = new Map<string, AbortController>();
  let current: pg.Client | undefined;
  let queued: Promise<unknown> = Promise.resolve();

  async function open(): Promise<void> {
    const client = await connect(url, async (fresh) => {
      await greet(fresh);
      await fresh.query(`listen ${CHANNEL}`);
    });
    current = client;
    client.on("notification", ({ payload = "" }) => hear(payload));
    client.once("error", () => lose(client)).once("end", () => lose(client));
  }

  function lose(client: pg.Client): void {
    if (current !== client) return;
    current = undefined;
    drop(client);
    for (const lost of held.values()) lost.abort();
    held.clear();
  }

  const use: PostgresSession["use"] = (step) => {
    const result = queued.then(async () => {
      const client = current;
      if (!client) return undefined;
      const cancelTimer = systemClock.after(PING_ANSWER_MS, () => {
        lose(client);
        onSilence();
      });
      // After a failure nobody knows which locks the connection holds, so it is given up with all of them.
      return step(client)
        .catch(() => void lose(client))
        .finally(cancelTimer);
    });
    queued = result;
    return result;
  };

  async function keepOpen(): Promise<void> {
    while (!over.aborted) {
      if (current) await sleep(systemClock, PING_EVERY_MS, over).then(() => use((client) => client.query("select")));
      else await open().catch(pause);
    }
  }

  await open();
  const keeping = keepOpen();

  return {
    use,

    async tryLock(name) {
      const lock = await use(async (client): Promise<Lock | null> => {
        // PostgreSQL would grant one session the same lock twice.
        if (held.has(name)) return null;
        const { rows } = await client.query(`select pg_try_advisory_lock(${lockNumber(`lock ${name}`)}) as got`);
        if (!rows[0].got || current !== client) return null;
        const lost = new AbortController();
        held.set(name, lost);
        const unlock = async () => {
          if (held.get(name) !== lost) return;
          held.delete(name);
          await client.query(`select pg_advisory_unlock(${lockNumber(`lock ${name}`)})`);
        };
        return {
          lost: lost.signal,
          async release() {
            lost.abort();
            await use(unlock);
          },
        };
      });
      return lock ?? null;
    },

    async close() {
      await keeping;
      await use((client) => client.end());
      if (current) lose(current);
    },
  };
}
