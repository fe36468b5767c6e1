// Faults that last longer than the store's own clocks.
import { expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { testContext } from "../support/context.ts";
import { onDatabase, startPostgres } from "../support/postgres.ts";
import { cleanUp } from "../support/scratch.ts";

async function twoReplicas() {
  const postgres = await startPostgres();
  cleanUp(postgres.remove);
  return [postgres, await testContext(onDatabase(postgres.url)), await testContext(onDatabase(postgres.url))];
}

test("through a long outage commits are refused, what must not be lost waits, and nobody is taken for dead", async () => {
  const [postgres, one, other] = await twoReplicas();
  const verdicts = [];
  const judge = async () =>
    verdicts.push(await one.store.isGone(other.store.processId), await other.store.isGone(one.store.processId));

  await postgres.crash();
  await judge();
  const owed = one.log.commitWithRetry(async (tx) => tx.record({ event: "test.owed" }));
  await expect(one.log.record({ event: "test.refused" })).rejects.toThrow(/cannot be written.*ECONNREFUSED/);
  const unreachable = {
    code: "unavailable",
    message: expect.stringMatching(/database cannot be reached.*ECONNREFUSED/),
  };
  await expect(one.entries()).rejects.toMatchObject(unreachable);
  await postgres.start();
  await expect.poll(() => judge().then(() => one.log.failure)).toBeUndefined();
  await owed;
  await other.log.record({ event: "test.back" });

  expect(verdicts).not.toContain(true);
  expect((await other.entries()).map(({ event }) => event)).toEqual(["test.owed", "audit.resumed", "test.back"]);
});

test("a replica that stalls in mid-commit holds the others up only for a while, and its change still happens once", async () => {
  const [, one, other] = await twoReplicas();
  const [stalled, woken] = [deferred(), deferred()];
  const late = one.log.commit(async (tx) => {
    tx.record({ event: "test.late" });
    stalled.resolve();
    await woken.promise;
  });
  await stalled.promise;

  await other.log.record({ event: "test.prompt" });
  woken.resolve();
  await late;

  expect((await other.entries()).map(({ event }) => event)).toEqual(["test.prompt", "test.late"]);
});
