// Somebody sets the machine's clock wrong, and then right again.
import { expect, test } from "vitest";
import { LanePool } from "../../src/agents/lanes/pool.ts";
import { createCutoff, expireContent } from "../../src/audit/content.ts";
import { findEntries } from "../../src/audit/find-entries.ts";
import { searchOf } from "../../src/http/admin/routes/audit/search.ts";
import { rfc3339 } from "../../src/lib/text/time.ts";
import { startRig } from "../jobs/rig.ts";
import { manualClock, settingsFrom, testContext } from "../support/context.ts";
import { cleanUp } from "../support/scratch.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const YEAR = 365 * DAY;

/** Three entries with content. For the second the clock is wrong by `error`. */
async function logWith(error) {
  const clock = manualClock();
  const context = await testContext({}, { clock });
  const expiry = expireContent(context);
  const note = (tool) => context.log.record({ event: "tool.called", tool, content: tool });
  const kept = async () => {
    await expiry.start();
    const rows = await context.store.read.selectFrom("audit_content").select("body").orderBy("seq").execute();
    return rows.map(({ body }) => JSON.parse(body));
  };
  await note("before");
  clock.jump(error);
  await note("during");
  const keptDuring = await kept();
  clock.jump(-error);
  await note("after");
  cleanUp(expiry.stop);
  return { ...context, clock, kept, keptDuring };
}

test.each([YEAR, -YEAR, -HOUR])(
  "an error of %d ms dates only its own entries, which a search by time still finds",
  async (error) => {
    const { entries, store, clock } = await logWith(error);
    const today = clock.now();
    const found = async (since, until) => {
      const search = await searchOf(store.read, { event: "tool.called", since: rfc3339(since), until: rfc3339(until) });
      return (await findEntries(store.read, search, "asc", 10)).rows.map(({ leaf }) => JSON.parse(leaf).tool);
    };

    const all = await entries();
    expect(all.filter(({ tool }) => tool).map(({ time }) => Date.parse(time) - today)).toEqual([0, error, 0]);
    expect(all.filter(({ tool }) => !tool)).toMatchObject([{ event: "audit.clock_set_back", by_ms: Math.abs(error) }]);
    expect(await found(today, today + 1)).toEqual(["before", "after"]);
    expect(await found(today + error, today + error + 1)).toEqual(["during"]);
  },
);

test("a year's jump ahead erases nothing, and what was written during it expires with the rest", async () => {
  const { clock, kept, keptDuring } = await logWith(YEAR);
  expect(keptDuring).toEqual(["before", "during"]);
  clock.advance(29 * DAY);
  expect(await kept()).toEqual(["before", "during", "after"]);
  clock.advance(2 * DAY);
  await expect.poll(kept).toEqual([]);
});

test("an entry that is dated a year ago does not take earlier ones' content with it", async () => {
  const { kept } = await logWith(-YEAR);
  expect(await kept()).toEqual(expect.arrayContaining(["before", "after"]));
});

test("a jump ahead that stays, as after a long sleep, is believed after an hour", () => {
  const clock = manualClock();
  const cutoff = createCutoff({ clock, settings: { current: settingsFrom({}) } });
  clock.jump(YEAR);
  clock.advance(HOUR + 1);
  expect(cutoff()).toBe(clock.now() - 30 * DAY);
});

test.each([YEAR, -HOUR])(
  "a running job keeps its time limit, and its duration, through a jump of %d ms",
  async (error) => {
    const clock = manualClock();
    const { agent, start, ended, entries } = await startRig({}, { clock });
    const { job_id } = await start("ann", "slow", { constraints: { max_duration_s: 60 } });
    const run = await agent.runOf("slow");

    clock.jump(error);
    clock.advance(59_000);
    await ended("ann", (await start("ann", "say hi")).job_id);
    expect(run.grant.signal.aborted).toBe(false);
    clock.advance(1000);

    expect(await ended("ann", job_id)).toMatchObject({ reason: "time_limit" });
    expect((await entries()).find((entry) => entry.event === "job.ended" && entry.job_id === job_id).duration_ms).toBe(
      60_000,
    );
  },
);

test("a lane that was free is still free when the clock has gone back", () => {
  const clock = manualClock();
  const pool = new LanePool(1, clock, () => {});
  pool.take().release(0);
  clock.jump(-HOUR);
  expect(pool.take()).toMatchObject({ lane: 1 });
});
