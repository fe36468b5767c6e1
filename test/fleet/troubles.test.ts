import { expect, test } from "vitest";
import { systemClock } from "../../src/lib/async/clock.ts";
import { probeServer } from "../../src/tools/servers/probe.ts";
import { settingsFrom } from "../support/context.ts";
import { scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { isAlive, startFleet, textOf } from "./harness.ts";

/** Real time, with a way to run at once each timer that was set for a given length. */
function skippingClock() {
  const timers = new Set();
  return {
    now: systemClock.now,
    monotonic: systemClock.now,
    after(ms, action) {
      const cancelTimer = () => timers.delete(timer) && stop();
      const timer = {
        ms,
        fire() {
          cancelTimer();
          action();
        },
      };
      const stop = systemClock.after(ms, timer.fire);
      timers.add(timer);
      return cancelTimer;
    },
    async skip(ms) {
      const waiting = () => [...timers].filter((timer) => timer.ms === ms);
      await expect.poll(waiting).not.toEqual([]);
      for (const timer of waiting()) timer.fire();
    },
  };
}
const [LOOK_EVERY, LIST_PATIENCE] = [30_000, 15_000];

test("a change that the server does not announce is found at the next look", async () => {
  const clock = skippingClock();
  const upstream = await startUpstream({ a() {} });
  const fleet = await startFleet({ s: upstream.entry }, { clock });
  upstream.setTools({ a() {}, b() {} }, { notify: false });
  await clock.skip(LOOK_EVERY);
  await expect.poll(fleet.states).toEqual({ s_a: "pinned", s_b: "new" });
});

test("a stdio server that has hung is replaced, but not while it is at work on a call", async () => {
  let release;
  const clock = skippingClock();
  const upstream = await startUpstream(
    { get: readTool(() => "got"), put: () => new Promise((resolve) => (release = resolve)) },
    { transport: "stdio" },
  );
  const fleet = await startFleet({ s: upstream.entry }, { clock });
  const write = fleet.write("s_put");
  await expect.poll(() => release).toBeDefined();
  upstream.hung = true;
  await clock.skip(LOOK_EVERY);
  await clock.skip(LIST_PATIENCE);
  await clock.skip(LOOK_EVERY);
  release("written");
  expect(textOf(await write)).toBe("written");
  expect(upstream.processes).toHaveLength(1);

  await expect.poll(() => upstream.requests.filter(({ method }) => method === "tools/list")).toHaveLength(3);
  upstream.hung = false;
  await clock.skip(LIST_PATIENCE);
  await expect.poll(() => upstream.processes.map(({ pid }) => isAlive(pid))).toEqual([false, true]);
  await expect.poll(async () => textOf(await fleet.read("s_get"))).toBe("got");
});

test("a server that keeps crashing is started ever less often, however many calls ask for it", async () => {
  const pauses = [];
  const clock = {
    now: systemClock.now,
    monotonic: systemClock.now,
    after: (ms, action) => pauses.push(ms) && systemClock.after(ms, action),
  };
  const upstream = await startUpstream({ crash: (_args, call) => call.drop() }, { transport: "stdio" });
  const fleet = await startFleet({ s: upstream.entry }, { clock });
  await expect
    .poll(async () => (await fleet.write("s_crash")) && pauses)
    .toEqual(expect.arrayContaining([200, 400, 800]));
  expect(upstream.processes.length).toBeLessThanOrEqual(4);
});

test("a list whose cursor comes round again is taken as it is, and a tool listed twice counts once", async () => {
  const methods = { "tools/list": () => ({ tools: [{ name: "a" }, { name: 7 }, null], nextCursor: "again" }) };
  const upstream = await startUpstream({}, { methods });
  expect((await startFleet({ s: upstream.entry })).names()).toEqual(["s_a"]);
});

test("a probe runs a whole command line in its folder, on the revision asked for, and leaves nothing running", async () => {
  const upstream = await startUpstream({ a() {} }, { transport: "stdio", revision: "2026-07-28" });
  const [flag, ...args] = upstream.entry.args;
  const folder = scratchFolder();
  const settings = settingsFrom(
    { servers: { s: { command: `"${process.execPath}" ${flag}`, args, revision: "2026-07-28" } } },
    folder,
  );
  expect([...(await probeServer(settings.servers.get("s"), settings)).keys()]).toEqual(["a"]);
  expect(upstream.requests[0].method).toBe("server/discover");
  expect(upstream.processes.map(({ pid, cwd }) => [isAlive(pid), cwd])).toEqual([[false, folder]]);
});
