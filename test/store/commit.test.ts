import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readFact, writeFact } from "../../src/store/facts.ts";
import { testContext } from "../support/context.ts";

test("a change that throws takes nothing of its own along, and nothing of its neighbours' away", async () => {
  const { log, store, entries } = await testContext();
  const change = (name, fails) =>
    log.commit(async (tx) => {
      await writeFact(tx.db, name, true);
      tx.record({ event: "test.changed", tool: name });
      if (fails) throw new Error("no");
    });

  const outcomes = await Promise.allSettled([change("a", false), change("b", true), change("c", false)]);

  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(await Promise.all(["a", "b", "c"].map((name) => readFact(store.read, name)))).toEqual([true, undefined, true]);
  expect(await entries()).toMatchObject([
    { seq: 0, tool: "a" },
    { seq: 1, tool: "c" },
  ]);
});

test("nothing is appended to a log that has lost a row of its frontier", async () => {
  const one = await testContext();
  for (const tool of ["a", "b", "c"]) await one.log.record({ event: "test.changed", tool });
  await one.store.transaction((db) => db.deleteFrom("audit_entries").where("seq", "=", 1).execute());
  const other = await testContext({}, { folder: one.folder });

  await expect(other.log.record({ event: "test.changed" })).rejects.toThrow("Entry 1 is missing from the audit log");
  expect(await one.entries()).toHaveLength(2);
});

test("text that no database or canonical form takes cannot fail a commit", async () => {
  const { log, entries } = await testContext();
  await log.record({ event: "tool.refused", tool: "a\0b\ud800", content: { text: "\0\ud800" } });
  expect(await entries()).toMatchObject([{ tool: "a\ufffdb\ufffd" }]);
});

test("neither can a huge name, nor a number that JSON has no form for", async () => {
  const { log, entries } = await testContext();
  const tool = randomBytes(10_000).toString("hex");
  await log.record({ event: "tool.refused", tool, actor: tool, cost_usd: Number.NaN });
  expect(await entries()).toMatchObject([{ tool, cost_usd: null }]);
});

const NAMES = ["a", "b", "c"];

/** What a change can do to one of a few named numbers. Each returns what it saw, and comes with the same on a plain map. */
const MOVES = {
  read: [(db, name) => readFact(db, name), (facts, name) => facts.get(name)],
  add: [
    async (db, name) => writeFact(db, name, ((await readFact(db, name)) ?? 0) + 1),
    (facts, name) => void facts.set(name, (facts.get(name) ?? 0) + 1),
  ],
  remove: [
    async (db, name) => (await db.deleteFrom("facts").where("name", "=", name).executeTakeFirst()).numDeletedRows > 0,
    (facts, name) => facts.delete(name),
  ],
  // The database itself refuses this one, if the name is taken.
  insert: [
    async (db, name) => void (await db.insertInto("facts").values({ name, value: "7" }).execute()),
    (facts, name) => (facts.has(name) ? fail() : void facts.set(name, 7)),
  ],
  failIfSet: [async (db, name) => (await readFact(db, name)) && fail(), (facts, name) => facts.get(name) && fail()],
  // On a guess that every delete finds a row, this one would never end.
  drain: [
    async (db, name) => {
      while (await MOVES.remove[0](db, name));
    },
    (facts, name) => void facts.delete(name),
  ],
};

function fail() {
  throw new Error("no");
}

test("changes that share a commit come to what they would one after another", async () => {
  const { log, store, entries } = await testContext();
  const move = fc.tuple(fc.constantFrom(...Object.keys(MOVES)), fc.constantFrom(...NAMES));
  const recorded = [];
  let facts = new Map();

  function predict(moves) {
    const after = new Map(facts);
    try {
      const saw = JSON.stringify(moves.map(([kind, name]) => MOVES[kind][1](after, name)));
      facts = after;
      recorded.push(saw);
      return saw;
    } catch {
      return "undone";
    }
  }

  const commit = (moves) =>
    log.commit(async (tx) => {
      const saw = [];
      for (const [kind, name] of moves) saw.push(await MOVES[kind][0](tx.db, name));
      tx.record({ event: "test.changed", tool: JSON.stringify(saw) });
      return JSON.stringify(saw);
    });

  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(move, { maxLength: 4 }), { minLength: 1, maxLength: 10 }), async (changes) => {
      const outcomes = await Promise.all(changes.map((moves) => commit(moves).catch(() => "undone")));
      expect(outcomes).toEqual(changes.map(predict));
      for (const name of NAMES) expect(await readFact(store.read, name)).toBe(facts.get(name));
    }),
    { seed: 21, numRuns: 80, endOnFailure: true },
  );
  expect((await entries()).map(({ tool }) => tool)).toEqual(recorded);
});

test("changes that read what another made at random all commit, each after the one before it", async () => {
  const { log } = await testContext();
  const link = () =>
    log.commit(async ({ db }) => {
      const [before, mine] = [await readFact(db, "last"), randomBytes(8).toString("hex")];
      await writeFact(db, "last", mine);
      return { before, mine };
    });

  const chain = await Promise.all(Array.from({ length: 8 }, link));

  expect(chain.map(({ before }) => before)).toEqual([undefined, ...chain.slice(0, -1).map(({ mine }) => mine)]);
});

test("stops go ahead of every change that waits, and keep their own order", async () => {
  const { log, entries } = await testContext();
  const named = (tool) => async (tx) => tx.record({ event: "test.changed", tool });

  await Promise.all([
    ...Array.from({ length: 300 }, () => log.commit(named("write"))),
    log.commitFirst(named("unfreeze")),
    log.commitFirst(named("freeze")),
  ]);

  expect((await entries()).slice(0, 3).map(({ tool }) => tool)).toEqual(["unfreeze", "freeze", "write"]);
});
