import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { CommitQueue } from "../../src/audit/commit-queue.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function queueOf(commitMs) {
  const batches = [];
  const queue = new CommitQueue(async (batch) => {
    batches.push({ at: performance.now(), names: batch.map(({ name }) => name) });
    await pause(commitMs);
    return () => batch.map(({ done }) => done());
  });
  const commit = (name, haste = "usual") => new Promise((done) => queue.add({ name, done }, haste));
  return { queue, batches, commit, names: () => batches.map(({ names }) => names) };
}

test("a change that nobody waits for goes with the next commit, ahead of what came after it", async () => {
  const { commit, names } = queueOf(1);
  commit("delivered", "unhurried");
  await vi.advanceTimersByTimeAsync(2);
  commit("same call");
  await vi.runAllTimersAsync();
  expect(names()).toEqual([["delivered", "same call"]]);
});

test("with no next commit it goes alone within moments, and at once when the queue is flushed", async () => {
  const { queue, commit, names } = queueOf(1);
  commit("one", "unhurried");
  await vi.advanceTimersByTimeAsync(10);
  commit("two", "unhurried");
  const flushed = queue.flush().then(names);
  await vi.advanceTimersByTimeAsync(3);
  expect(await flushed).toEqual([["one"], ["two"]]);
});

test("busy callers that began apart come to share each commit", async () => {
  const { commit, names } = queueOf(40);
  for (const [name, startMs] of Object.entries({ ann: 0, bob: 10, cat: 20 }))
    pause(startMs).then(async () => {
      for (let call = 0; call < 5; call++) await commit(name).then(() => pause(1));
    });
  await vi.runAllTimersAsync();
  expect(names().map(({ length }) => length)).toEqual([1, 3, 3, 3, 3, 2]);
});

test("a caller that is alone is never kept waiting for a crowd", async () => {
  const { commit, batches } = queueOf(40);
  const began = performance.now();
  commit("one").then(() => commit("two"));
  await vi.runAllTimersAsync();
  expect(batches.map(({ at }) => at - began)).toEqual([0, 40]);
});
