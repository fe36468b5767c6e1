import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { prepared, preparedInsert, preparedUpdate } from "../../src/store/prepared.ts";
import { testContext } from "../support/context.ts";

test("a prepared query is built once, and runs with each call's own values", async () => {
  const { log, store } = await testContext();
  const rows = Array.from({ length: 70 }, (_, number) => ({ name: `n${number}`, value: `'; -- ${number}` }));
  await log.commit((tx) => preparedInsert("facts")(tx.db, rows));
  let builds = 0;
  const select = prepared((db, name) => {
    builds++;
    return db.selectFrom("facts").selectAll().where("name", "=", name);
  });

  const found = await Promise.all(rows.map(({ name }) => select(store.read, name)));

  expect(found.flatMap((result) => result.rows)).toEqual(rows);
  expect(builds).toBe(1);
});

test("a prepared query does not keep its first input in memory", async () => {
  const { log } = await testContext();
  const insert = preparedInsert("facts");
  const row = await log.commit(async ({ db }) => {
    const first = { name: "first", value: "1" };
    await insert(db, [first]);
    return new WeakRef(first);
  });

  await setImmediate();
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();

  expect(row.deref()).toBeUndefined();
  await log.commit(({ db }) => insert(db, [{ name: "second", value: "2" }]));
});

test("a prepared update changes only the rows that have every value asked for", async () => {
  const { log, store } = await testContext();
  const update = preparedUpdate("facts");
  const counts = await log.commit(async ({ db }) => {
    await preparedInsert("facts")(db, [
      { name: "a", value: "1" },
      { value: "1", name: "b" },
    ]);
    return [
      await update(db, { value: "2" }, { name: "a", value: "0" }),
      await update(db, { value: "3" }, { value: "1", name: "b" }),
    ];
  });

  expect(counts).toEqual([0, 1]);
  const facts = store.read.selectFrom("facts").select("value").where("name", "in", ["a", "b"]).orderBy("name");
  expect(await facts.execute()).toEqual([{ value: "1" }, { value: "3" }]);
});
