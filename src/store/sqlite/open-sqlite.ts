import { randomBytes } from "node:crypto";
import { join } from "node:path";
import Database from "better-sqlite3";
import { Kysely, SqliteDialect } from "kysely";
import type { Db, Store } from "../store.ts";
import { Topics } from "../topics.ts";
import { tryFileLock } from "./file-lock.ts";

const CACHED_STATEMENTS = 500;

export async function openSqlite(dataDir: string): Promise<Store> {
  const file = join(dataDir, "propylon.db");
  const writing = new Database(file, { timeout: 10_000 });
  writing.pragma("journal_mode = WAL");
  writing.pragma("synchronous = FULL");
  // A second connection, so that a reader never sees a transaction that may yet be rolled back.
  const read = kyselyOver(new Database(file, { readonly: true }));
  const write = kyselyOver(writing);
  const begin = writing.prepare("begin immediate");
  const commit = writing.prepare("commit");

  const topics = new Topics();
  const processId = randomBytes(8).toString("hex");
  const tryLock = async (name: string) => tryFileLock(join(dataDir, "locks"), name);
  const alive = await tryLock(`process-${processId}`);
  let turn: Promise<unknown> = Promise.resolve();

  return {
    dialect: "sqlite",
    read,
    processId,
    tryLock,
    subscribe: (topic, listener) => topics.subscribe(topic, listener),

    transaction(work) {
      const result = turn.then(async () => {
        const announced = new Set<string>();
        begin.run();
        try {
          const value = await work(write, announced);
          commit.run();
          queueMicrotask(() => topics.announce(announced));
          return value;
        } finally {
          // After a full disk SQLite has rolled back by itself.
          if (writing.inTransaction) writing.exec("rollback");
        }
      });
      turn = result.catch(() => {});
      return result;
    },

    async isGone(other) {
      const lock = await tryLock(`process-${other}`);
      await lock?.release();
      return lock !== null;
    },

    async close() {
      await turn;
      await read.destroy();
      await write.destroy();
      await alive?.release();
    },
  };
}

/** Kysely prepares each statement anew, which costs more than running it. */
function kyselyOver(connection: Database.Database): Db {
  const statements = new Map<string, Database.Statement>();
  const prepare = (sql: string) => {
    let statement = statements.get(sql);
    if (!statement) {
      if (statements.size >= CACHED_STATEMENTS) statements.clear();
      statement = connection.prepare(sql);
      statements.set(sql, statement);
    }
    return statement;
  };
  return new Kysely({ dialect: new SqliteDialect({ database: { prepare, close: () => connection.close() } }) });
}
