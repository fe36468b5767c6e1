import type pg from "pg";
import { PropylonError } from "../../core/index.ts";
import type { Store, Topics } from "../store.ts";
import { connect, drop, isConnectionLoss, kyselyOver, lockNumber, type Patience, pause } from "./connections.ts";
import { REPLICAS } from "./presence.ts";
import { CHANNEL } from "./session.ts";

// Read committed, so that each statement sees all that the lock's last holder did.
const BEGIN = `begin isolation level read committed; select pg_advisory_xact_lock(${lockNumber("writer")})`;

/** A replica that stalls while it is the writer stops all others, until the server throws it out. */
const MAX_STALL_MS = 10_000;

export interface WriterParts {
  readonly url: string;
  readonly processId: string;
  readonly topics: Topics;
  readonly patiently: Patience;
  readonly closing: AbortSignal;
  /** Runs on each new connection. */
  greet(client: pg.Client): Promise<void>;
}

/** The one connection that changes anything. It is opened when it is needed. */
export function createWriter({ url, processId, topics, patiently, closing, greet }: WriterParts) {
  let current: pg.Client | undefined;
  let commits = 0;
  let queued: Promise<unknown> = Promise.resolve();

  const open = () =>
    connect(url, async (client) => {
      await greet(client);
      await client.query(`set idle_in_transaction_session_timeout = ${MAX_STALL_MS}`);
    });

  function disconnect(): void {
    if (current) drop(current);
    current = undefined;
  }

  const attempt: Store["transaction"] = async (work) => {
    current ??= await open();
    const client = current;
    const announced = new Set<string>();
    const number = ++commits;
    try {
      await client.query(BEGIN);
      const value = await work(
        kyselyOver((sql, values) => client.query(sql, values)),
        announced,
      );
      await commit(client, number, announced);
      queueMicrotask(() => topics.announce(announced));
      return value;
    } catch (error) {
      await client.query("rollback").catch(disconnect);
      throw error;
    }
  };

  async function commit(client: pg.Client, number: number, announced: Set<string>): Promise<void> {
    const statements = [
      `update ${REPLICAS} set last_commit = ${number} where id = ${client.escapeLiteral(processId)}`,
      ...Array.from(announced, (topic) => `notify ${CHANNEL}, ${client.escapeLiteral(`${processId} ${topic}`)}`),
      "commit",
    ];
    try {
      await client.query(statements.join(";"));
    } catch (error) {
      if (!isConnectionLoss(error)) throw error;
      disconnect();
      if (!(await wasCommitted(number))) throw error;
    }
  }

  /**
   * Finds out what became of a commit whose answer was lost, however long that takes: a guess either way could double
   * a write. Each commit leaves its number behind, since after a crash a transaction id can be handed out again.
   */
  async function wasCommitted(number: number): Promise<boolean> {
    for (;;) {
      let client: pg.Client | undefined;
      try {
        client = await connect(url);
        // With the writer's lock in hand, the old transaction has ended one way or the other.
        await client.query(BEGIN);
        const { rows } = await client.query(`select last_commit from ${REPLICAS} where id = $1`, [processId]);
        return rows[0]?.last_commit === number;
      } catch (cause) {
        if (closing.aborted)
          throw new PropylonError("unavailable", "The database went away in mid-commit, with no answer.", { cause });
        await pause();
      } finally {
        if (client) drop(client);
      }
    }
  }

  const transaction: Store["transaction"] = (work) => {
    const result = queued.then(() => patiently(() => attempt(work)));
    queued = result.catch(() => {});
    return result;
  };

  return {
    transaction,
    disconnect,
    async close() {
      await queued;
      await current?.end();
    },
  };
}
