// What a job can do with schedules, and what a schedule's jobs get.
import { describe, expect, test } from "vitest";
import { describeRequest } from "../../src/chat/matrix/notices.ts";
import { listingFor } from "../../src/policy/web-addresses.ts";
import { ADMIN } from "../jobs/rig.ts";
import { CHAT, createWorld, DAILY, morning, startSchedules } from "./rig.ts";

const ASKED = { name: "Briefing", cron: "0 8 * * *", task: "briefing" };
const FROM_CHAT = { deliver: ["telegram"], user: "1", timezone: "Europe/Lisbon" };

describe("schedule_create", () => {
  test("shows its approver what is being scheduled, in the asking chat's zone, and then ticks for that chat", async () => {
    const rig = await startSchedules({ chat: CHAT });
    const args = {
      ...ASKED,
      cron: "0 8,20 * * 1-5",
      task: "Read https://news.example/top",
      max_cost_usd: 0.2,
      hosts: ["*.Wiki.example"],
    };
    const answer = rig.call(await rig.job({}, FROM_CHAT), "schedule_create", args);

    const request = await rig.pending();
    expect(request.facts).toEqual({
      Schedule: "Briefing",
      When: "At 08:00 and 20:00, on Monday to Friday (Europe/Lisbon)",
      "Next run": "Tuesday 1 January 2030, 08:00",
      Cost: "up to $0.20 a run, and $0.40 for a day's 2 runs",
      Tools: "all that its caller has",
      "Hosts reached without asking": "*.wiki.example",
      "Hosts in its task, which its tools may read": "news.example",
      "Results go to": "its owner's Telegram chat",
    });
    expect(describeRequest(request, "CODE", rig.settings).text).toContain("\nWhen: At 08:00 and 20:00, on Monday");
    expect(await rig.schedules.list()).toEqual([]);
    await rig.approve(request);
    expect(await answer).toMatchObject({ state: "active", next_run: "Tuesday 1 January 2030, 08:00" });

    await rig.at(morning(1));
    const { trigger } = (await rig.nthRun(2)).grant.job;
    expect(trigger).toMatchObject({ name: "Briefing", deliver: ["telegram"], timezone: "Europe/Lisbon" });
    expect(trigger.user).toBeUndefined();
  });

  test.each([
    { tools: ["*"], then: "allow" },
    { tools: ["schedule_create"], then: "allow" },
    { tools: ["schedule_create"], then: "approve", allowances: true },
  ])("waits for a person under the rule %j, and takes no allowance", async (rule) => {
    const rig = await startSchedules({ rules: [rule] });
    const answer = rig.call(await rig.job(), "schedule_create", ASKED);

    const request = await rig.pending();
    await expect(rig.approve(request, { span: "always" })).rejects.toThrow("a person approves each call");
    await rig.approvals.deny(request.id, ADMIN, { via: "test" });

    expect(await answer).toMatchObject({ reason: "operator_denied" });
    expect(await rig.schedules.list()).toEqual([]);
  });

  test("is only for jobs that are granted it", async () => {
    const rig = await startSchedules();
    for (const who of ["ann", await rig.job({ tools: ["mail"] })])
      expect(await rig.call(who, "schedule_create", ASKED)).toMatchObject({ reason: "unknown_tool" });
  });

  test("refuses what could not work, or is not allowed, without asking anyone", async () => {
    const rules = [{ tools: ["network_connect"], when: 'args.host == "banned.example"', then: "deny" }];
    const rig = await startSchedules({ rules, limits: { schedules: 1 }, schedules: { taken: DAILY } });
    const grant = await rig.job();
    const told = async (fields) => (await rig.call(grant, "schedule_create", { ...ASKED, ...fields })).next_step;

    expect(await told({ cron: "every morning" })).toMatch(/cron: must have five fields/);
    expect(await told({ cron: "0,10 8 * * *" })).toMatch(/at least 15 minutes apart/);
    expect(await told({ timezone: "CET" })).toMatch(/timezone: must be a time zone/);
    expect(await told({ name: "a\nWhen: never" })).toMatch(/name: must be one line/);
    expect(await told({ name: "Taken" })).toMatch(/exists already/);
    expect(await told({ max_cost: 1 })).toMatch(/max_cost/);
    expect(await told({ deliver: ["telegram"] })).toMatch(/no chat there/);
    expect(await told({ deliver: ["https://banned.example/x"] })).toMatch(/a rule denies/);
    for (const host of ["*", "*.com", "localhost", "127.0.0.1:5432", "[::1]", "0x7f.1", "https://a.example"])
      expect(await told({ hosts: [host] }), host).toMatch(/must be a public host/);
    for (const url of ["http://127.0.0.1/", "http://2130706433/", "https://a.example@b.example/", "file:///x"])
      expect(await told({ deliver: [url] }), url).toMatch(/with a public host and no login/);
    expect(await rig.events("approval.requested")).toEqual([]);

    const made = await rig.approved(grant, "schedule_create", ASKED);
    expect(await told({ name: "Second" })).toMatch(/may have 1 schedules/);
    expect(made).toMatchObject({ name: "Briefing" });
  });

  test("gives no more than the job had, even after the caller has gained more, and less once it has less", async () => {
    const small = {
      tools: ["schedule_*", "fetch"],
      memory: ["work", "home"],
      limits: { job_steps: 5, job_seconds: 600 },
    };
    const rig = await startSchedules({ callers: { ann: small } });
    const grant = await rig.job({ maxUsd: 0.3, memory: ["work"], tools: ["schedule_*", "fetch", "mail"] });
    await rig.approved(grant, "schedule_create", { ...ASKED, max_cost_usd: 50, tools_allowed: ["*"] });

    await rig.reload({ ann: { memory: ["*"], limits: { job_usd: 100 } } });
    await rig.at(morning(1));
    const first = await rig.nthRun(2);
    expect(first.grant.job).toMatchObject({ maxCost: 300_000_000, maxSteps: 5, limitMs: 600_000, memory: ["work"] });
    expect(await rig.call(first.grant, "mail")).toMatchObject({ reason: "unknown_tool" });
    expect(await rig.call(first.grant, "agentkeys_memory_get", { namespace: "work" })).toMatchObject({
      reason: "unknown_tool",
    });
    expect(await rig.call(first.grant, "fetch")).toEqual({ number: 1 });
    await rig.finish(first);

    await rig.reload({ ann: { tools: ["mail"], limits: { job_usd: 0.1, job_steps: 2, job_seconds: 60 } } });
    await rig.at(morning(2));
    const second = await rig.nthRun(3);
    expect(second.grant.job).toMatchObject({ maxCost: 100_000_000, maxSteps: 2, limitMs: 60_000 });
    expect(await rig.call(second.grant, "fetch")).toMatchObject({ reason: "unknown_tool" });
    await rig.finish(second);

    await rig.reload({ bo: {} });
    await rig.at(morning(3));
    expect(await rig.events("schedule.skipped")).toMatchObject([{ reason: "not_in_settings" }]);
  });

  test("opens its hosts for its own jobs alone, and never as private ones", async () => {
    const rig = await startSchedules();
    const asking = await rig.job();
    await rig.approved(asking, "schedule_create", { ...ASKED, hosts: ["news.example", "nas.example:8080"] });
    await rig.at(morning(1));
    const { grant } = await rig.nthRun(2);

    expect(await rig.call(grant, "fetch", { url: "https://news.example/a" })).toEqual({ number: 1 });
    expect(listingFor(rig.settings.current, grant, { host: "nas.example", port: 8080 })).toBe("loose");
    for (const [who, host] of [
      [grant, "other.example"],
      [asking, "news.example"],
    ]) {
      void rig.call(who, "fetch", { url: `https://${host}/b` });
      const request = await rig.pending();
      expect(request.hosts).toEqual([host]);
      await rig.approvals.deny(request.id, ADMIN, { via: "test" });
    }
  });

  test("that is approved after a restart makes one schedule, and the resumed job's repeat is answered as before", async () => {
    const world = createWorld();
    const before = await world.start();
    void before.call(await before.job({ maxUsd: 0.3 }), "schedule_create", ASKED);
    const request = await before.pending();
    await before.close();
    const rig = await world.start();

    await rig.approve(request);

    const answer = await rig.call((await rig.nthRun(1)).grant, "schedule_create", ASKED);
    expect(await rig.schedules.list()).toMatchObject([{ id: answer.id, maxUsd: 0.3, ceiling: { limitMs: 1_800_000 } }]);
  });

  test("with `once` runs one job, late if it is approved late, and is then gone", async () => {
    const rig = await startSchedules();
    void rig.call(await rig.job(), "schedule_create", { ...ASKED, cron: "0 8 1 1 *", once: true });
    const request = await rig.pending();
    expect(request.facts).toMatchObject({ When: "Once (UTC)", "Next run": "Tuesday 1 January 2030, 08:00" });
    await rig.at(morning(1) + 600_000);

    await rig.approve(request);

    await rig.finish(await rig.nthRun(2));
    await expect.poll(() => rig.events("schedule.deleted")).toMatchObject([{ reason: "ended" }]);
  });
});

test("a job lists and stops its own owner's schedules, and a person decides on resuming and deleting", async () => {
  const schedules = { fixed: { ...DAILY, cron: "0 0 1 6 *" }, secret: { ...DAILY, caller: "bo", cron: "0 0 1 6 *" } };
  const rig = await startSchedules({ chat: CHAT, callers: { ann: {}, bo: {} }, schedules });
  const grant = await rig.job({}, FROM_CHAT);
  await rig.approved(grant, "schedule_create", ASKED);

  expect(await rig.call(grant, "schedule_list")).toMatchObject({
    now: expect.stringMatching(/^Tuesday 1 January 2030, 07:0/),
    timezone: "Europe/Lisbon",
    schedules: [{ name: "fixed" }, { name: "Briefing", task: "briefing", when: "At 08:00, every day (Europe/Lisbon)" }],
  });
  const { id } = await rig.schedules.find("secret");
  for (const schedule of ["secret", id])
    expect(await rig.call(grant, "schedule_pause", { schedule })).toMatchObject({ reason: "unknown_schedule" });
  expect(await rig.call(grant, "schedule_delete", { schedule: "fixed" })).toMatchObject({ reason: "in_settings" });

  const briefing = { schedule: "briefing" };
  expect(await rig.call(grant, "schedule_pause", briefing)).toMatchObject({ state: "paused", next_run: null });
  expect(await rig.approved(grant, "schedule_resume", briefing)).toMatchObject({ state: "active" });
  await rig.call(await rig.job(), "schedule_pause", briefing);
  expect(await rig.events("schedule.paused")).toMatchObject([
    { deliver: [] },
    { reason: "owner", deliver: ["telegram"] },
  ]);
  expect(await rig.approved(grant, "schedule_delete", briefing)).toMatchObject({ state: "deleted" });
  expect((await rig.schedules.list()).map(({ name }) => name).sort()).toEqual(["fixed", "secret"]);
});

describe("an allowance for a schedule", () => {
  const SPAN = { span: "schedule" };
  const mail = (text) => ({ to: "bo@example.com", text });

  async function isAsked(rig, grant, text) {
    void rig.call(grant, "mail", mail(text));
    await rig.approvals.deny((await rig.pending()).id, ADMIN, { via: "test" });
    expect(rig.sent).not.toContainEqual(mail(text));
  }

  test("comes from an admin, covers that schedule's later jobs only, and ends with its task", async () => {
    const schedules = { news: DAILY, other: { ...DAILY, task: "other", paused: true } };
    const rig = await startSchedules({
      schedules,
      operators: { admin: { role: "admin" }, oncall: { role: "approver" } },
    });
    await rig.at(morning(1));
    const first = await rig.nthRun(1);
    const sending = rig.call(first.grant, "mail", mail("1"));
    await expect(rig.approve(await rig.pending(), SPAN, { name: "oncall", role: "approver" })).rejects.toThrow(
      "Only an admin",
    );
    await rig.approve(await rig.pending(), SPAN);
    await sending;
    await rig.finish(first);

    await rig.at(morning(2));
    const second = await rig.nthRun(2);
    expect(await rig.call(second.grant, "mail", mail("2"))).toEqual({ number: 2 });
    await rig.schedules.run(await rig.schedules.find("other"), ADMIN);
    const other = await rig.nthRun(3);
    await isAsked(rig, other.grant, "3");
    await rig.finish(other);
    const plain = await rig.job();
    void rig.call(plain, "mail", mail("4"));
    await expect(rig.approve(await rig.pending(), SPAN)).rejects.toThrow("not from a job that a schedule started");
    await rig.approvals.deny((await rig.pending()).id, ADMIN, { via: "test" });

    await rig.reload({ ann: {} }, { schedules: { news: { ...DAILY, task: "something else" } } });
    await rig.schedules.list();
    expect(await rig.approvals.allowances({})).toEqual([]);
    void rig.call(second.grant, "mail", mail("5"));
    await expect(rig.approve(await rig.pending(), SPAN)).rejects.toThrow("has another task now");
  });

  test("ends when the schedule is deleted, and does not pass to a new one of that name", async () => {
    const rig = await startSchedules();
    const asking = await rig.job();
    await rig.approved(asking, "schedule_create", ASKED);
    await rig.at(morning(1));
    const first = await rig.nthRun(2);
    await rig.approved(first.grant, "mail", mail("1"), SPAN);

    await rig.schedules.delete(await rig.only(), ADMIN);

    expect(await rig.approvals.allowances({})).toEqual([]);
    await isAsked(rig, first.grant, "2");
    await rig.finish(first);
    await rig.approved(await rig.job(), "schedule_create", ASKED);
    await rig.at(morning(2));
    await isAsked(rig, (await rig.nthRun(4)).grant, "3");
  });
});
