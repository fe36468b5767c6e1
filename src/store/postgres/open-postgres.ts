import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import pg from "pg";
import { messageOf, PropylonError } from "../../core/index.ts";
import { markAlive, markOf } from "../sqlite/file-lock.ts";
import { type Db, type Store, Topics } from "../store.ts";
import { configOf, connect, createPatience, drop, isConnectionLoss, prepare, SCHEMA } from "./connections.ts";
import { kyselyOver, resultOf } from "./dialect.ts";
import { createNotifier, topicsIn } from "./notify.ts";
import { createPipeline } from "./pipeline.ts";
import { arrive, DeclaredGone, declareGone, leave, lookFor, othersPresent, REPLICAS, register } from "./presence.ts";
import { openSession } from "./session.ts";
import { explainFailure, vetDatabase } from "./vet.ts";
import { createWriter } from "./writer.ts";

/** How long a replica may be missing from a database that we can reach, before its work is taken over. */
const GRACE_MS = 10_000;
const READERS = 8;
const ROWS_PER_FETCH = 200;

export async function openPostgres(url: string, dataDir: string): Promise<Store> {
  const processId = randomBytes(8).toString("hex");
  await vetDatabase(url);
  await connect(url, (client) => register(client, processId)).then(
    (client) => client.end(),
    (cause) => Promise.reject(explainFailure(cause)),
  );

  const topics = new Topics();
  const closing = new AbortController();
  const lost = new AbortController();
  const patiently = createPatience(closing.signal);
  const greet = (client: pg.Client) =>
    arrive(client, processId).catch((error) => {
      if (error instanceof DeclaredGone) lost.abort(error);
      throw error;
    });
  const writer = createWriter({ url, processId, patiently, greet, announce, closing: closing.signal });
  const over = AbortSignal.any([closing.signal, lost.signal]);
  const hear = (payload: string) => topics.announce(topicsIn(payload, processId));
  const session = await openSession({ url, greet, hear, over, onSilence: writer.disconnect });
  const notifier = createNotifier(session, processId, closing.signal);
  const readers = new pg.Pool({ ...configOf(url), max: READERS, query_timeout: 30_000, onConnect: prepare });
  readers.on("error", () => {});
  const alive = markAlive(dataDir, processId);
  // Time counts only while one connection of ours has lasted, which shows that the database was there to come back to.
  const absences = new Map<string, { arrivals: number; seenOn: pg.Client; since: number }>();

  function announce(announced: ReadonlySet<string>): void {
    queueMicrotask(() => topics.announce(announced));
    notifier.send(announced);
  }

  async function isGone(client: pg.Client, other: string): Promise<boolean> {
    const sighting = await lookFor(client, other);
    const earlier = absences.get(other);
    absences.delete(other);
    if (sighting.state !== "absent") return sighting.state === "gone";
    const { arrivals } = sighting;
    const since = earlier?.arrivals === arrivals && earlier.seenOn === client ? earlier.since : performance.now();
    absences.set(other, { arrivals, seenOn: client, since });
    // One that ran from our own `data_dir` needs no grace: the kernel knows.
    const mark = await markOf(dataDir, other);
    const dead = mark === "ended" || (mark === "unknown" && performance.now() - since >= GRACE_MS);
    return dead && declareGone(client, other, arrivals);
  }

  return {
    dialect: "postgres",
    read: kyselyOver((query) =>
      patiently(() => readers.query(query.sql, [...query.parameters])).then(resultOf, nameOutage),
    ),
    processId,
    lost: lost.signal,
    transaction: writer.transaction,
    batch: writer.batch,
    subscribe: (topic, listener) => topics.subscribe(topic, listener),
    tryLock: session.tryLock,
    isGone: async (other) => other !== processId && (await session.use((client) => isGone(client, other))) === true,
    isAlone: async () => (await session.use((client) => othersPresent(client, processId))) === false,
    tablesIn,

    async *dump() {
      const client = await connect(url);
      try {
        await client.query("begin isolation level repeatable read read only");
        for (const table of await tablesIn(createPipeline(client).db)) {
          await client.query(`declare dump no scroll cursor for select * from ${client.escapeIdentifier(table)}`);
          for (let more = true; more; ) {
            const { rows } = await client.query(`fetch ${ROWS_PER_FETCH} from dump`);
            for (const row of rows) yield { table, row };
            more = rows.length > 0;
          }
          await client.query("close dump");
        }
      } finally {
        drop(client);
      }
    },

    async close() {
      closing.abort();
      await writer.close();
      await notifier.flush();
      await session.use((client) => leave(client, processId));
      await Promise.all([session.close(), readers.end()]);
      await alive?.release();
    },
  };
}

/** So that a handler answers 503 with the cause, and not as if the gateway had a bug. */
function nameOutage(cause: unknown): never {
  if (!isConnectionLoss(cause)) throw cause;
  throw new PropylonError("unavailable", `The database cannot be reached (${messageOf(cause)}).`, { cause });
}

async function tablesIn(db: Db): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    select tablename as name from pg_tables where schemaname = ${SCHEMA} and tablename <> ${REPLICAS} order by 1
  `.execute(db);
  return rows.map(({ name }) => name);
}
