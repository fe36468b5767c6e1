import { CompiledQuery } from "kysely";
import type pg from "pg";
import { PropylonError } from "../../core/index.ts";
import type { Store } from "../store.ts";
import { connect, drop, lockNumber, type Patience, pause } from "./connections.ts";
import { createPipeline, type Pipeline } from "./pipeline.ts";
import { REPLICAS } from "./presence.ts";
import { runBatch } from "./run-batch.ts";

// Read committed, so that each statement sees all that the lock's last holder did.
const BEGIN = [
  CompiledQuery.raw("begin isolation level read committed"),
  CompiledQuery.raw(`select pg_advisory_xact_lock(${lockNumber("writer")})`),
];
const NUMBER = CompiledQuery.raw(`update ${REPLICAS} set last_commit = $1 where id = $2`);
const COMMIT = CompiledQuery.raw("commit");
const ROLLBACK = CompiledQuery.raw("rollback");

/** A replica that stalls while it is the writer stops all others, until the server throws it out. */
const MAX_STALL_MS = 10_000;

const WRITER_SETTINGS = [
  `set idle_in_transaction_session_timeout = ${MAX_STALL_MS}`,
  // The server's limits are meant for queries. They would refuse calls that wait their turn, and cut a migration short.
  "set statement_timeout = 0",
  "set lock_timeout = 0",
  // A plan is kept, and one that was made for a table when it was small must not read all of it when it has grown.
  "set enable_seqscan = off",
  // Where there is no other way, that setting makes a plan look dear enough to be compiled.
  "set jit = off",
].join(";");

type Work<T> = (pipeline: Pipeline, announced: Set<string>) => Promise<T>;

export interface WriterParts {
  readonly url: string;
  readonly processId: string;
  readonly patiently: Patience;
  readonly closing: AbortSignal;
  /** Runs on each new connection. */
  greet(client: pg.Client): Promise<void>;
  /** Follows each commit. */
  announce(topics: ReadonlySet<string>): void;
}

/** The one connection that changes anything. It is opened when it is needed. */
export function createWriter({ url, processId, patiently, closing, greet, announce }: WriterParts) {
  let current: { client: pg.Client; pipeline: Pipeline } | undefined;
  let commits = 0;
  let queued: Promise<unknown> = Promise.resolve();

  async function open() {
    const client = await connect(url, (fresh) => greet(fresh).then(() => fresh.query(WRITER_SETTINGS)));
    return { client, pipeline: createPipeline(client) };
  }

  function disconnect(): void {
    if (current) drop(current.client);
    current = undefined;
  }

  /** `work` must have had an answer from the database before it ends, which shows that the lock is ours. */
  async function attempt<T>(work: Work<T>): Promise<T> {
    current ??= await open();
    const { pipeline } = current;
    const announced = new Set<string>();
    let ended: { value: T; number: number } | undefined;
    try {
      for (const statement of BEGIN) pipeline.post(statement);
      ended = { value: await work(pipeline, announced), number: ++commits };
      pipeline.post({ ...NUMBER, parameters: [ended.number, processId] });
      pipeline.post(COMMIT);
      await pipeline.posted();
    } catch (error) {
      pipeline.posted().catch(() => {});
      // Only a connection that still answers has refused the commit. Whatever ended one may have come after it.
      const wasRolledBack = await pipeline.send(ROLLBACK).catch(disconnect);
      if (wasRolledBack || !ended || !(await wasCommitted(ended.number))) throw error;
    }
    announce(announced);
    return ended.value;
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
        await client.query(BEGIN.map(({ sql }) => sql).join(";"));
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

  function inTurn<T>(work: Work<T>): Promise<T> {
    const result = queued.then(() => patiently(() => attempt(work)));
    queued = result.catch(() => {});
    return result;
  }

  const transaction: Store["transaction"] = (work) =>
    inTurn((pipeline, announced) => pipeline.posted().then(() => work(pipeline.db, announced)));

  const batch: Store["batch"] = (steps, finish) =>
    inTurn((pipeline, announced) => runBatch(pipeline, steps, finish, announced));

  return {
    transaction,
    batch,
    disconnect,
    async close() {
      await queued;
      await current?.client.end();
    },
  };
}
