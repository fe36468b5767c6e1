// The contract of `Store`. It runs on both databases.
import { sql } from "kysely";
import { expect, test, vi } from "vitest";
import { readFact, writeFact } from "../../src/store/facts.ts";
import { testContext } from "../support/context.ts";

async function twoOnOneDatabase() {
  const one = await testContext();
  return [one, await testContext({}, { folder: one.folder })];
}

test("read-then-write is atomic across processes", async () => {
  const grounds = await twoOnOneDatabase();
  const addOne = ({ store }) =>
    store.transaction(async (db) => writeFact(db, "count", ((await readFact(db, "count")) ?? 0) + 1));

  for (let round = 0; round < 30; round++)
    await Promise.all(grounds.map((context) => new Promise(setImmediate).then(() => addOne(context))));

  expect(await readFact(grounds[0].store.read, "count")).toBe(60);
});

test("a reader never sees what is not committed, and a failure leaves nothing", async () => {
  const { store } = await testContext();
  let seen = "unread";
  const failing = store.transaction(async (db) => {
    await writeFact(db, "secret", 1);
    seen = await readFact(store.read, "secret");
    throw new Error("no");
  });

  await expect(failing).rejects.toThrow("no");
  expect([seen, await readFact(store.read, "secret")]).toEqual([undefined, undefined]);
});

test("a statement that the database refuses fails its own change, and no other in the batch", async () => {
  const { log, entries } = await testContext();
  const twice = log.commit(({ db }) =>
    db
      .insertInto("facts")
      .values(["1", "2"].map((value) => ({ name: "same", value })))
      .execute(),
  );

  const outcomes = await Promise.allSettled([twice, log.record({ event: "test.fine" })]);

  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  expect(await entries()).toMatchObject([{ event: "test.fine" }]);
  expect(log.failure).toBeUndefined();
});

test("integers have 64 bits, counts and sums are numbers, and text sorts by its bytes", async () => {
  const { store } = await testContext();
  await store.transaction(async (db) => {
    await db.schema.createTable("sample").addColumn("name", "text").addColumn("amount", "integer").execute();
    const rows = ["b", "B", "a", "_"].map((name) => ({ name, amount: 2 ** 50 }));
    await db.insertInto("sample").values(rows).execute();
  });

  const totals = await sql`select count(*) as rows, sum(amount) as total from sample`.execute(store.read);
  const sorted = await sql`select name from sample order by name`.execute(store.read);

  expect(totals.rows).toEqual([{ rows: 4, total: 2 ** 52 }]);
  expect(sorted.rows.map(({ name }) => name)).toEqual(["B", "_", "a", "b"]);
});

test("a topic is announced after its commit, and not after a rollback", async () => {
  const { store } = await testContext();
  const heard = vi.fn();
  store.subscribe("it's news", heard);
  const announce = (fails) =>
    store.transaction(async (_db, topics) => {
      topics.add("it's news");
      if (fails) throw new Error("no");
    });

  await announce(true).catch(() => {});
  expect(heard).not.toHaveBeenCalled();
  await announce(false);
  await expect.poll(() => heard.mock.calls.length).toBe(1);
});

test("a lock has one holder, in one process as across two", async () => {
  const [one, other] = await twoOnOneDatabase();

  const [lock, second] = await Promise.all([one.store.tryLock("device"), one.store.tryLock("device")]);
  expect([second, await other.store.tryLock("device")]).toEqual([null, null]);
  await lock.release();
  const next = await other.store.tryLock("device");

  expect([lock.lost.aborted, next.lost.aborted]).toEqual([true, false]);
  await next.release();
});

test("a process is gone once it has closed, and not before", async () => {
  const [one, other] = await twoOnOneDatabase();
  const look = async () => [await one.store.isGone(other.store.processId), await one.store.isAlone()];

  expect(await look()).toEqual([false, false]);
  expect(await one.store.isGone(one.store.processId)).toBe(false);
  await other.close();

  expect(await look()).toEqual([true, true]);
  expect(await one.store.isGone("one-that-never-was")).toBe(true);
});

test("a dump is of one moment, though others write meanwhile", async () => {
  const { store, log } = await testContext();
  const step = (count) =>
    log.commit(async (tx) => {
      await writeFact(tx.db, "count", count);
      tx.record({ event: "test.counted" });
    });
  await step(1);

  const rows = [];
  for await (const item of store.dump()) if (rows.push(item) === 1) await step(2);

  expect(rows.filter(({ table }) => table === "audit_entries")).toHaveLength(1);
  expect(rows.find(({ row }) => row.name === "count").row.value).toBe("1");
});
