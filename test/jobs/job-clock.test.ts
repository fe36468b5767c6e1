import { expect, test } from "vitest";
import { JobClock } from "../../src/jobs/job-clock.ts";
import { termsFor } from "../../src/jobs/terms.ts";

/** A job with 10 s to work in and 100 s in all, on a clock that the test moves. */
function start() {
  const state = { now: 0, timer: undefined, ending: undefined };
  const clock = {
    now: () => state.now,
    monotonic: () => state.now,
    after(ms, run) {
      state.timer = { at: state.now + ms, run };
      return () => (state.timer = undefined);
    },
  };
  const job = { createdAt: 0, waitedMs: 0, terms: { limitMs: 10_000, deadline: 100_000 } };
  const time = new JobClock(clock, job, (ending) => (state.ending = ending.detail));
  function pass(seconds) {
    state.now += seconds * 1000;
    if (state.timer?.at <= state.now) state.timer.run();
    return state.ending;
  }
  return { time, pass };
}

test("a job goes on with the time that it had left when it began to wait", () => {
  const { time, pass } = start();
  pass(4);
  time.setWaiting(true);
  expect(pass(50)).toBeUndefined();
  time.setWaiting(false);

  expect(time.msLeft).toBe(6000);
  expect(pass(5)).toBeUndefined();
  expect(pass(1)).toContain("10 s");
});

test("one that always has a request open still ends", () => {
  const { time, pass } = start();
  time.setWaiting(true);
  expect(pass(99)).toBeUndefined();
  expect(pass(1)).toContain("100 s");
});

test.each([
  [{}, { limitMs: 1_800_000, deadline: 5_400_000 }],
  [{ maxSeconds: 60 }, { limitMs: 60_000, deadline: 60_000 }],
  [{ maxSeconds: 3000 }, { limitMs: 1_800_000, deadline: 3_000_000 }],
])("a request's own limit is wall-clock time: %j", (request, terms) => {
  const caller = { limits: { job_usd: 1, job_seconds: 1800, job_steps: 9 }, memory: [] };
  expect(termsFor(request, caller, { id: "", now: 0, metered: true, decideSeconds: 3600 })).toMatchObject(terms);
});
