import { randomBytes } from "node:crypto";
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
