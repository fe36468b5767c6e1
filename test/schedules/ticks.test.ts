import { describe, expect, test } from "vitest";
import { noticesFollower } from "../../src/chat/matrix/notices.ts";
import { waitingNotices } from "../../src/chat/matrix/outbox.ts";
import { gate } from "../hermes/rig.ts";
import { ADMIN } from "../jobs/rig.ts";
import { settingsFrom } from "../support/context.ts";
import { CHAT, createWorld, DAILY, FAILURE, morning, startSchedules } from "./rig.ts";

const TO_CHAT = { chat: CHAT, schedules: { news: { ...DAILY, timezone: "UTC", deliver: ["telegram"] } } };

test("a tick is a job with the schedule's limits, at its local time, and the model is told that time", async () => {
  const news = {
    ...DAILY,
    timezone: "America/New_York",
    max_cost_usd: 0.2,
    tools_allowed: ["fetch"],
    deliver: ["telegram"],
  };
  const rig = await startSchedules({ chat: CHAT, schedules: { news } });

  await rig.at(Date.UTC(2030, 0, 1, 12, 59));
  expect(await rig.events("job.accepted")).toEqual([]);
  await rig.at(Date.UTC(2030, 0, 1, 13));

  const { id } = await rig.only();
  const run = await rig.nthRun(1);
  expect(run).toMatchObject({
    task: "briefing",
    time: "[It is now Tuesday 1 January 2030, 08:00, in the time zone America/New_York.]",
    instructions: expect.stringContaining('The schedule "news" has started this job'),
  });
  expect(run.grant.job).toMatchObject({
    maxCost: 200_000_000,
    narrowedTo: ["fetch"],
    trigger: { schedule: id, name: "news", deliver: ["telegram"], timezone: "America/New_York" },
  });
  expect(await rig.events("job.accepted")).toMatchObject([{ schedule: id, caller: "ann" }]);
});

test("two replicas that both find a tick due start one job, even if that has ended before the slower one commits", async () => {
  const world = createWorld();
  const settings = { schedules: { news: { ...DAILY, task: "say hello" } } };
  const [quick, slow] = [await world.start(settings), await world.start(settings)];
  // Accepting a job asks for its model's price, after the tick is read and before the commit.
  const hold = ({ models }) => {
    const [arrived, go] = [gate(), gate()];
    models.unpriced = () => arrived.open() ?? go;
    return { arrived, go };
  };
  const [first, second] = [hold(quick), hold(slow)];
  world.setClock(morning(1));
  await Promise.all([quick.pass(0), slow.pass(0), first.arrived, second.arrived]);

  first.go.open();
  await expect.poll(() => quick.events("job.ended")).toHaveLength(1);
  second.go.open();
  await slow.schedules.stop();

  expect(await quick.events("job.accepted")).toHaveLength(1);
  expect(await quick.events("schedule.skipped")).toEqual([]);
  expect(await quick.events("schedule.created")).toHaveLength(1);
});

test("all the ticks that were missed run once, late", async () => {
  const world = createWorld();
  await (await world.start({ schedules: { news: DAILY } })).close();
  world.setClock(morning(5) + 60_000);

  const rig = await world.start({ schedules: { news: DAILY } });

  await rig.finish(await rig.nthRun(1));
  expect(await rig.only()).toMatchObject({ nextAt: morning(6) });
  expect(await rig.events("job.accepted")).toHaveLength(1);
});

test("a clock that is set back a little repeats no tick, and one that was years ahead silences nothing", async () => {
  const rig = await startSchedules({ schedules: { news: DAILY } });
  await rig.at(morning(1));
  await rig.finish(await rig.nthRun(1));

  await rig.at(morning(1) - 600_000);
  await rig.at(morning(1) + 1000);
  expect(await rig.events("job.accepted")).toHaveLength(1);

  await rig.at(morning(1000));
  await rig.finish(await rig.nthRun(2));
  await rig.at(morning(2) - 600_000);
  await expect.poll(rig.only).toMatchObject({ nextAt: morning(2) });
});

test("it never overlaps itself, and its owner is told so once", async () => {
  const rig = await startSchedules(TO_CHAT);
  await rig.at(morning(1));
  const slow = await rig.nthRun(1);

  for (const day of [2, 3, 4]) await rig.at(morning(day));
  await expect(rig.schedules.run(await rig.only(), ADMIN)).rejects.toThrow("has not ended yet");

  expect(await rig.events("schedule.skipped")).toMatchObject([
    {
      caller: "ann",
      reason: "still_running",
      deliver: ["telegram"],
      name: "news",
      message: expect.stringMatching(/2 January 2030, 08:00/),
    },
    { deliver: [] },
    { deliver: [] },
  ]);
  expect(await rig.events("job.accepted")).toHaveLength(1);
  await rig.finish(slow);
  await rig.at(morning(5));
  await rig.nthRun(2);
  expect(await rig.only()).toMatchObject({ skip: null, pause: null });
});

test("three failures in a row pause it and say so, and a success starts the count anew", async () => {
  const rig = await startSchedules(TO_CHAT);
  for (const [at, end] of [FAILURE, FAILURE, undefined, FAILURE, FAILURE, FAILURE].entries()) {
    expect(await rig.events("schedule.paused")).toEqual([]);
    await rig.at(morning(at + 1));
    await rig.finish(await rig.nthRun(at + 1), end);
  }

  const message = 'The schedule "news" is paused, since it failed 3 times in a row. The last time: The agent gave up.';
  expect(await rig.events("schedule.paused")).toMatchObject([{ reason: "failures", deliver: ["telegram"], message }]);
  await noticesFollower(rig).deliver((await rig.events("schedule.paused"))[0], AbortSignal.abort());
  expect(await waitingNotices(rig.store.read)).toMatchObject([{ notice: { text: expect.stringContaining(message) } }]);
  await rig.at(morning(9) + 1000);
  await rig.schedules.resume(await rig.only(), ADMIN);
  expect(await rig.only()).toMatchObject({ pause: null, failures: 0, nextAt: morning(10) });
  expect(await rig.events("job.accepted")).toHaveLength(6);
});

test("a tick waits ten minutes for an agent that is down, and then counts as a failure", async () => {
  const world = createWorld();
  const rig = await world.start({ lanes: 0, schedules: { news: DAILY } });
  let tries = 0;
  rig.agent.retry = async () => void tries++;
  async function downAt(time) {
    const before = tries;
    rig.agent.setHealth("down", "No answer.");
    world.setClock(time);
    await rig.pass(0);
    await expect.poll(() => tries).toBeGreaterThan(before);
  }

  await downAt(morning(1));
  rig.agent.setHealth("up");
  await rig.pass(300_000);
  await rig.finish(await rig.nthRun(1));
  expect(await rig.events("schedule.skipped")).toEqual([]);

  await downAt(morning(2));
  await rig.pass(600_000);
  await expect.poll(rig.only).toMatchObject({ failures: 1, nextAt: morning(3), skip: { reason: "agent_down" } });
  expect((await rig.only()).skip.message).toContain("hermes is down: No answer");
});

test("a job that waited for a person at a restart is no failure, and its successor is the tick's job", async () => {
  const world = createWorld();
  const settings = { schedules: { news: DAILY }, limits: { schedule_failures: 1 }, approvals: { decide_seconds: 1e6 } };
  const before = await world.start(settings);
  await before.at(morning(1));
  void before.call((await before.nthRun(1)).grant, "mail", { text: "Hi" });
  const request = await before.pending();
  await before.close();

  const rig = await world.start(settings);
  await rig.at(morning(2));
  await rig.approve(request);
  await rig.finish(await rig.nthRun(1));

  expect(await rig.events("schedule.skipped")).toMatchObject([{ reason: "still_running" }]);
  expect(await rig.only()).toMatchObject({ failures: 0, pause: null });
  expect(rig.sent).toEqual([{ text: "Hi" }]);
});

test("a job of its is not resumed while another is open, and then reaches only the hosts that it has by now", async () => {
  const rig = await startSchedules({ schedules: { news: { ...DAILY, hosts: ["old.example", "kept.example"] } } });
  await rig.at(morning(1));
  const first = await rig.nthRun(1);
  await rig.finish(first, { ...FAILURE, reason: "cost_limit" });
  const resume = () => rig.call("ann", "hermes_resume", { job_id: first.grant.job.id });
  await rig.at(morning(2));

  expect(await resume()).toMatchObject({ reason: "still_running" });

  await rig.finish(await rig.nthRun(2));
  await rig.reload({ ann: {} }, { schedules: { news: { ...DAILY, hosts: ["kept.example"] } } });
  await rig.schedules.list();
  await resume();
  expect((await rig.nthRun(3)).grant.job.trigger.hosts).toEqual(["kept.example"]);
});

describe("a schedule in the settings", () => {
  const reload = async (rig, schedules, callers = { ann: {}, bo: {} }) => {
    await rig.reload(callers, { schedules });
    return rig.only();
  };

  test("follows reloads, and keeps its id and an operator's pause until its owner changes", async () => {
    const rig = await startSchedules();
    const { id } = await reload(rig, { news: DAILY });
    await rig.schedules.pause(await rig.only(), ADMIN);

    const changed = await reload(rig, { news: { ...DAILY, cron: "0 9 * * *", task: "another" } });
    expect(changed).toMatchObject({
      id,
      task: "another",
      nextAt: morning(1) + 3_600_000,
      pause: { reason: "operator" },
    });
    await expect(rig.schedules.delete(changed, ADMIN)).rejects.toThrow("is in the settings");
    expect((await reload(rig, { news: { ...DAILY, caller: "bo" } })).id).not.toBe(id);
    expect(await reload(rig, {})).toBeUndefined();
    expect(await rig.events("schedule.deleted")).toMatchObject([{ caller: "ann" }, { caller: "bo" }]);
  });

  test("with `paused: true` waits for `resume`, which outlasts a restart, and can be run by hand meanwhile", async () => {
    const world = createWorld();
    const settings = { schedules: { news: { ...DAILY, paused: true } } };
    const first = await world.start(settings);
    await first.at(morning(1));
    expect(await first.events("job.accepted")).toEqual([]);
    await first.schedules.run(await first.only(), ADMIN);
    await first.finish(await first.nthRun(1));
    await first.schedules.resume(await first.only(), ADMIN);
    await first.close();

    const rig = await world.start(settings);
    await rig.at(morning(2));

    expect((await rig.events("job.accepted")).map(({ operator }) => operator)).toEqual(["admin", undefined]);
  });

  test("is in its owner's chat's time zone unless it names one", async () => {
    const rig = await startSchedules({ chat: CHAT, schedules: { news: DAILY } });
    expect(await rig.only()).toMatchObject({ timezone: "Asia/Tokyo", nextAt: Date.UTC(2030, 0, 1, 23) });
  });

  test.each([
    [{ cron: "0 25 * * *" }, /:\d+.*schedules\.news\.cron has "25" as its hour/],
    [{ timezone: "Lisbon" }, /:\d+.*schedules\.news\.timezone must be a time zone/],
    [{ caller: "nobody" }, /:\d+.*schedules\.news\.caller names "nobody"/],
    [{ agent: "other" }, /:\d+.*schedules\.news\.agent names "other"/],
    [{ actor: "kid" }, /:\d+.*schedules\.news\.actor is set, but callers\.ann has no `actors`/],
    [{ caller: "home" }, /:\d+.*schedules\.news needs an `actor`/],
    [{ caller: "home", actor: "guest" }, /:\d+.*schedules\.news\.actor is not among callers\.home\.actors/],
    [{ caller: "home", actor: "kid", deliver: ["telegram"] }, /:\d+.*deliver has telegram, but its owner has no chat/],
    [{ deliver: ["https://example.com"] }, /:\d+.*deliver\[0\] must be `telegram`, or `{url/],
    [{ deliver: [{ url: "example.com" }] }, /:\d+.*deliver\[0\]\.url must be a URL/],
    [{ deliver: "telegram" }, /:\d+.*deliver must be a list/],
  ])("with %j is an error that names its line", (fields, error) => {
    const rest = { agents: { hermes: {} }, callers: { ann: {}, home: { actors: ["kid"] } }, chat: CHAT };
    expect(() => settingsFrom({ ...rest, schedules: { news: { ...DAILY, ...fields } } })).toThrow(error);
  });
});
