import { randomBytes } from "node:crypto";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import Database from "better-sqlite3";
import { Kysely, SqliteDialect, sql } from "kysely";
import { LRUCache } from "lru-cache";
import { type Db, type Row, type Store, Topics } from "../store.ts";
import { SqliteDisk } from "./disk.ts";
import { isAnyoneIn, locksIn, markAlive, markOf, tryFileLock } from "./file-lock.ts";
import { Reserve } from "./reserve.ts";
import { runBatch } from "./run-batch.ts";

export const SQLITE_FILE = "propylon.db";

const BUSY_MS = 10_000;
const CACHED_STATEMENTS = 500;

export async function openSqlite(dataDir: string): Promise<Store> {
  const file = join(dataDir, SQLITE_FILE);
  const reserve = new Reserve(dataDir);
  // Even to open the database takes room.
  if (reserve.spare() < reserve.bytes && !(await isAnyoneIn(dataDir))) reserve.release();
  const writing = await openForWriting(file);
  // A second connection, so that a reader never sees a transaction that may yet be rolled back.
  const read = kyselyOver(new Database(file, { readonly: true }));
  const write = kyselyOver(writing);
  const begin = writing.prepare("begin immediate");
  const commit = writing.prepare("commit");

  const topics = new Topics();
  const processId = randomBytes(8).toString("hex");
  const alive = markAlive(dataDir, processId);
  let queued: Promise<unknown> = Promise.resolve();

  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = queued.then(work);
    queued = result.catch(() => {});
    return result;
  }

  async function transact<T>(work: (db: Db) => Promise<T>): Promise<T> {
    begin.run();
    try {
      const value = await work(write);
      commit.run();
      return value;
    } finally {
      // After a full disk SQLite has rolled back by itself.
      if (writing.inTransaction) writing.exec("rollback");
    }
  }

  const disk = new SqliteDisk({ connection: writing, inTurn, transact }, reserve);
  const transaction: Store["transaction"] = (work) =>
    inTurn(async () => {
      const announced = new Set<string>();
      const value = await disk.transact((db) => work(db, announced));
      queueMicrotask(() => topics.announce(announced));
      return value;
    });

  return {
    dialect: "sqlite",
    read,
    disk,
    processId,
    lost: new AbortController().signal,
    isGone: async (other) => (await markOf(dataDir, other)) !== "running",
    isAlone: async () => !(await isAnyoneIn(dataDir, processId)),
    tablesIn,
    tryLock: async (name) => tryFileLock(locksIn(dataDir), name),
    subscribe: (topic, listener) => topics.subscribe(topic, listener),

    transaction,
    batch: (steps, finish) => runBatch(transaction, steps, finish),

    async *dump() {
      const connection = new Database(file, { readonly: true });
      try {
        connection.exec("begin");
        for (const table of await tablesIn(kyselyOver(connection)))
          for (const row of connection.prepare<[], Row>(`select * from "${table}"`).iterate()) yield { table, row };
      } finally {
        connection.close();
      }
    },

    async close() {
      await queued;
      await read.destroy();
      await write.destroy();
      await alive?.release();
    },
  };
}

async function openForWriting(file: string): Promise<Database.Database> {
  const isNew = !existsSync(file);
  const connection = new Database(file, { timeout: BUSY_MS });
  // It holds prompts and results. SQLite gives the files beside it the same mode.
  if (isNew) chmodSync(file, 0o600);
  for (const giveUp = performance.now() + BUSY_MS; ; await setTimeout(20)) {
    try {
      // So that the file can shrink. It takes effect only before the first page is written.
      if (isNew) connection.pragma("auto_vacuum = INCREMENTAL");
      connection.pragma("journal_mode = WAL");
      connection.pragma("synchronous = FULL");
      // Content that has expired must not linger in the file's free pages.
      connection.pragma("secure_delete = ON");
      // SQLite's own default, an eighth of the driver's. A commit that splits a page of an index looks through all of it.
      connection.pragma("cache_size = -2000");
      return connection;
    } catch (error) {
      // When two processes switch a new file to WAL at once, SQLite fails one without waiting.
      if (error instanceof Database.SqliteError && error.code === "SQLITE_BUSY" && performance.now() < giveUp) continue;
      connection.close();
      throw error;
    }
  }
}

async function tablesIn(db: Db): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    select name from sqlite_schema where type = 'table' and name not like 'sqlite%' order by 1
  `.execute(db);
  return rows.map(({ name }) => name);
}

/** Kysely prepares each statement anew, which costs more than running it. */
function kyselyOver(connection: Database.Database): Db {
  const statements = new LRUCache<string, Database.Statement>({
    max: CACHED_STATEMENTS,
    memoMethod: (text) => connection.prepare(text),
  });
  const prepare = (text: string) => statements.get(text) ?? statements.memo(text);
  const db: Db = new Kysely({ dialect: new SqliteDialect({ database: { prepare, close: () => connection.close() } }) });
  // Its way to the driver is a mutex and a dozen promises, which a query that is already compiled can do without.
  db.executeQuery = async (query) => {
    const { sql, parameters } = "compile" in query ? query.compile() : query;
    const statement = prepare(sql);
    if (statement.reader) return { rows: statement.all(parameters) as never[] };
    return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
  };
  return db;
}
