// What only a database at the far end of a network can do to us.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { sql } from "kysely";
import { beforeAll, expect, test, vi } from "vitest";
import { readFact, writeFact } from "../../src/store/facts.ts";
import { testContext } from "../support/context.ts";
import { onDatabase, query, startPostgres } from "../support/postgres.ts";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
  cleanUp(postgres.remove);
});

const newDatabase = () => postgres.database(expect.getState().currentTestName);
const addOne = ({ log }) =>
  log.commit(async (tx) => {
    await writeFact(tx.db, "count", ((await readFact(tx.db, "count")) ?? 0) + 1);
    tx.record({ event: "test.counted" });
  });

/** The last words of a server that could not confirm a commit on its disk, where it may yet be found. */
const PANIC = Buffer.from("E\0\0\0\x1bSPANIC\0C58030\0Mno disk\0\0");

/** A relay to the database that can be cut, or can lose the next commit on its way there or its answer on the way back, or `panic` in its place. */
async function relayTo(database) {
  const sockets = new Set();
  const relay = {
    cut: false,
    lose: undefined,
    cutAll() {
      relay.cut = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer((client) => {
    if (relay.cut) return client.destroy();
    const far = connect(postgres.port, "127.0.0.1");
    for (const socket of [client, far]) {
      sockets.add(socket.on("error", () => {}));
      socket.on("close", () => [client, far].map((side) => side.destroy()));
    }
    far.pipe(client);
    // The statement is sent as text once, and from then on by the name that it was given.
    let named;
    client.on("data", (bytes) => {
      named ??= /(s\d+)\0commit\0/.exec(bytes.toString("latin1"))?.[1];
      const lose = bytes.includes(`\0${named}\0`) && relay.lose;
      if (lose) relay.lose = undefined;
      if (lose === "commit") return client.destroy();
      if (lose === "answer") once(far.unpipe(client).resume(), "data").then(() => client.destroy());
      if (lose === "panic") once(far.unpipe(client).resume(), "data").then(() => client.end(PANIC));
      far.write(bytes);
    });
  });
  const { port } = new URL(await listenOnLoopback(server));
  return Object.assign(relay, { database: database.replace(`:${postgres.port}/`, `:${port}/`) });
}

test.each([
  ["is lost on the way", "commit"],
  ["has its answer lost", "answer"],
  ["is answered with a crash", "panic"],
])("a change whose commit %s happens once", async (_, lose) => {
  const relay = await relayTo(await newDatabase());
  const context = await testContext(onDatabase(relay.database));

  relay.lose = lose;
  await addOne(context);

  expect(relay.lose).toBeUndefined();
  expect(await readFact(context.store.read, "count")).toBe(1);
  expect(await context.entries()).toHaveLength(1);
});

test("replicas that start at once on an empty database all start, and hear each other", async () => {
  const database = await newDatabase();
  const [one, other] = await Promise.all([1, 2, 3].map(() => testContext(onDatabase(database))));
  const heard = vi.fn();
  other.store.subscribe("job 1", heard);

  await one.log.commit(async (tx) => tx.announce("job 1"));

  await expect.poll(() => heard.mock.calls.length).toBe(1);
});

test("a crash of the database costs the locks, and no commit, read or replica", async () => {
  const database = await newDatabase();
  const [one, other] = await Promise.all([1, 2].map(() => testContext(onDatabase(database))));
  const lock = await one.store.tryLock("device");
  await addOne(one);

  await postgres.crash();
  const meanwhile = Promise.all([addOne(one), addOne(other), readFact(one.store.read, "count")]);
  const verdicts = [await one.store.isGone(other.store.processId)];
  await postgres.start();
  await expect
    .poll(async () => {
      verdicts.push(await one.store.isGone(other.store.processId), await other.store.isGone(one.store.processId));
      return other.store.tryLock("device");
    })
    .not.toBeNull();
  await meanwhile;

  expect(verdicts).not.toContain(true);
  expect(lock.lost.aborted).toBe(true);
  expect(await readFact(one.store.read, "count")).toBe(3);
});

test("a replica that was cut off for long is taken for gone, and can never commit again", async () => {
  const database = await newDatabase();
  const relay = await relayTo(database);
  const [survivor, stranded] = [await testContext(onDatabase(database)), await testContext(onDatabase(relay.database))];
  const isGone = () => survivor.store.isGone(stranded.store.processId);

  relay.cutAll();
  await expect.poll(survivor.store.isAlone).toBe(true);
  expect(await isGone()).toBe(false);
  await expect.poll(isGone).toBe(true);
  relay.cut = false;

  await expect(addOne(stranded)).rejects.toThrow("another took over its work");
  expect(stranded.store.lost.aborted).toBe(true);
  expect(await survivor.entries()).toEqual([]);
});

test("commits are durable even where the server's default is not, and others' tables are left alone", async () => {
  const database = await newDatabase();
  await query(database, `alter database ${new URL(database).pathname.slice(1)} set synchronous_commit = off`);
  await query(database, "create table migrations (name text)");
  const { store } = await testContext(onDatabase(database));

  const setting = await store.transaction((db) =>
    db.selectFrom("pg_settings").select("setting").where("name", "=", "synchronous_commit").executeTakeFirst(),
  );

  expect(setting).toEqual({ setting: "on" });
  expect(await query(database, "select * from public.migrations")).toEqual([]);
});

const WAITING = "from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";

test("a commit waits its turn for longer than the server lets a query wait", async () => {
  const database = await newDatabase();
  const one = await testContext(onDatabase(database));
  const impatient = `${database}?options=${encodeURIComponent("-c lock_timeout=200 -c statement_timeout=1000")}`;
  const other = await testContext(onDatabase(impatient));
  let waiting;

  await one.store.transaction(async () => {
    waiting = addOne(other);
    const waited = expect.poll(() => query(database, `select ${WAITING} and now() - query_start > '1.1 s'`));
    await Promise.race([waiting, waited.toHaveLength(1)]);
  });

  await waiting;
  expect(await readFact(one.store.read, "count")).toBe(1);
});

test("a change that must not be lost outlasts the cancelling of its statements", async () => {
  const { log, store } = await testContext(onDatabase(await newDatabase()));
  const cancelOwn = sql`select pg_cancel_backend(pg_backend_pid()), pg_sleep(10)`;

  await log.commitWithRetry(async ({ db }) => {
    if (!log.failure) await cancelOwn.execute(db);
    await writeFact(db, "kept", true);
  });

  expect(await readFact(store.read, "kept")).toBe(true);
});

test("a value that cannot be sent fails its own change, and no other", async () => {
  const context = await testContext(onDatabase(await newDatabase()));
  const odd = context.log.commit(({ db }) => writeFact(db, Object.create(null), true));

  const outcomes = await Promise.allSettled([odd, addOne(context)]);

  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
});

test("plans are made anew once another replica has changed a table, and there may be any number of statements", async () => {
  const database = await newDatabase();
  const { log } = await testContext(onDatabase(database));
  const read = (columns) =>
    log.commit(async ({ db }) => {
      runs++;
      return db.selectFrom("facts").selectAll().select(columns).where("name", "=", "none").execute();
    });
  let runs = 0;

  await read([]);
  await query(database, "alter table propylon.facts add column more text");
  await read([]);
  runs = 0;
  await read([]);
  await Promise.all(Array.from({ length: 600 }, (_, number) => read(`name as n${number % 550}`)));

  expect(runs).toBe(601);
});

test("a plan that was made for a short log does not read all of it once it has grown", async () => {
  const database = await newDatabase();
  const replicas = [await testContext(onDatabase(database)), await testContext(onDatabase(database))];
  const record = (turn) => replicas[turn % 2].log.record({ event: "test.counted" });
  const atOnce = (length) => Promise.all(Array.from({ length }, () => record(0)));
  async function takeTurns() {
    for (let turn = 0; turn < 20; turn++) await record(turn);
  }
  await atOnce(60);
  await query(database, "analyze propylon.audit_entries");
  await takeTurns();
  await atOnce(3000);
  await takeTurns();

  // A connection's counts are published when it ends.
  await Promise.all(replicas.map(({ close }) => close()));
  const counts = "select n_tup_ins::int as added, (seq_tup_read + idx_tup_fetch)::int as read from pg_stat_user_tables";
  const look = async () => (await query(database, `${counts} where relname = 'audit_entries'`))[0];
  await expect.poll(look).toMatchObject({ added: 3100 });
  expect((await look()).read).toBeLessThan(3000);
});

test("a change that takes large rows one at a time is not handed them all at once", async () => {
  const { log } = await testContext(onDatabase(await newDatabase()));
  const names = ["a", "b", "c", "d"];
  for (const name of names) await log.commit(({ db }) => writeFact(db, name, name.repeat(2 ** 20)));
  const turns = new Set();

  await log.commit(async ({ db }) => {
    let turn = 0;
    for (const name of names) {
      setImmediate(() => turn++);
      if (await readFact(db, name)) turns.add(turn);
    }
  });

  expect(turns.size).toBe(names.length);
});

test("topics reach another replica, however many one commit announces", async () => {
  const database = await newDatabase();
  const [one, other] = await Promise.all([1, 2].map(() => testContext(onDatabase(database))));
  const topics = Array.from({ length: 500 }, (_, number) => `é'\\ ${"x".repeat(40)} ${number}`);
  const heard = new Set();
  for (const topic of topics) other.store.subscribe(topic, () => heard.add(topic));

  await one.log.commit(async (tx) => topics.forEach(tx.announce));

  await expect.poll(() => heard.size).toBe(500);
});
