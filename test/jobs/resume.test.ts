import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { summaryOf } from "../../src/audit/receipt.ts";
import { jobEvents } from "../../src/http/admin/routes/jobs/events.ts";
import { saveBlob } from "../../src/jobs/files/blobs.ts";
import { afterRestore } from "../../src/jobs/sweep.ts";
import { narrowedFurther } from "../../src/jobs/terms.ts";
import { systemClock } from "../../src/lib/async/clock.ts";
import { manualClock } from "../support/context.ts";
import { scratchFolder } from "../support/scratch.ts";
import { ADMIN, farTool, startRig } from "./rig.ts";

const COST_LIMIT = { kind: "failed", reason: "cost_limit", detail: "The job reached its cost limit.", output: "" };
const ALLOW_MAIL = { rules: [{ tools: ["mail"], then: "allow" }] };

/** A gateway that can be restarted, and a far end that outlasts it: `sent` is what the tools have received. */
async function start(settings = {}, options = {}) {
  const folder = scratchFolder();
  const sent = [];
  const send = (args) => ({ number: sent.push(args) });
  const priced = { price: 100_000_000 };
  const tools = [
    farTool("mail", "write", send, priced),
    farTool("note", "write", send, priced),
    farTool("look", "read", () => ({ seen: true }), priced),
  ];
  const world = {
    sent,
    async open() {
      world.rig = await startRig(settings, { folder, tools, ...options });
      return world.rig;
    },
    /** `kill` leaves the database as a process that has died does. */
    async restart(how = "stop") {
      const { rig } = world;
      if (how === "stop") await rig.jobs.stop();
      await rig.close();
      rig.log.commitWithRetry = async () => {};
      return world.open();
    },
    async nthRun(n) {
      await expect.poll(() => world.rig.agent.runs.length).toBeGreaterThanOrEqual(n);
      return world.rig.agent.runs[n - 1];
    },
    async pending(count = 1) {
      const list = () => world.rig.approvals.list({ states: ["pending"], oldestFirst: true });
      await expect.poll(list).toHaveLength(count);
      return list();
    },
    approve: ({ id }, more = {}) => world.rig.approvals.approve(id, ADMIN, { via: "test", ...more }),
  };
  await world.open();
  return world;
}

describe("a stop", () => {
  test("lets a job at work end, starts no other, and does not wait for one that waits for a person", async () => {
    const world = await start({ limits: { drain_seconds: 3600 } });
    const { rig } = world;
    const [working, waiting] = [await rig.start("ann", "working"), await rig.start("ann", "waiting")];
    void rig.call((await rig.agent.runOf("waiting")).grant, "mail");
    await world.pending();

    let isDrained = false;
    const drained = rig.jobs.drain().then(() => (isDrained = true));
    const late = await rig.start("ann", "say late");
    await expect.poll(async () => (await rig.jobs.get(waiting.job_id)).waitingSince).not.toBeNull();
    expect(isDrained).toBe(false);
    (await rig.agent.runOf("working")).answer("in time");
    await drained;

    expect(await rig.jobs.get(working.job_id)).toMatchObject({ state: "completed", result: "in time" });
    expect(await rig.jobs.get(late.job_id)).toMatchObject({ state: "pending" });
    expect(await (await world.restart()).ended("ann", late.job_id)).toMatchObject({ result: "late" });
  });

  test("still tells whoever follows a job that it has ended at the last moment", async () => {
    const { rig } = await start();
    const { job_id: id } = await rig.start("ann", "nearly done");
    const run = await rig.agent.runOf("nearly done");
    const stopping = new AbortController();
    const events = jobEvents(rig, { id, after: -1, signal: stopping.signal, view: () => rig.jobs.get(id) });
    while (!(await events.next()).value.includes("event: job"));

    run.answer("In time.");
    await rig.jobs.drain();
    stopping.abort();

    expect(await text(Readable.from(events))).toContain('"result":"In time."');
  });

  test("waits no longer than drain_seconds", async () => {
    const { rig } = await start({ limits: { drain_seconds: 0.1 } });
    await rig.start("ann", "endless");
    const run = await rig.agent.runOf("endless");

    await rig.jobs.drain();

    expect(run.grant.signal.aborted).toBe(false);
  });
});

describe.each(["stop", "kill"])("after a %s", (how) => {
  test("the repeated request resumes its job with what is left, and the same write is not sent again", async () => {
    const world = await start(ALLOW_MAIL);
    const { job_id } = await world.rig.start("ann", "write to Bo");
    const first = await world.nthRun(1);
    await world.rig.call(first.grant, "look", { at: "the diary" });
    await world.rig.call(first.grant, "mail", { text: "Hi Bo" });
    const rig = await world.restart(how);
    await rig.ended("ann", job_id);
    // A client that has been told is the likeliest to repeat.
    expect(await rig.call("ann", "hermes_check", { job_id })).toMatchObject({
      reason: "interrupted",
      next_step: expect.stringContaining("hermes_resume"),
    });

    const again = await rig.start("ann", "write to Bo");

    const run = await world.nthRun(1);
    expect(again).toMatchObject({ resumes: job_id });
    expect(run.grant.job.maxCost).toBe(800_000_000);
    expect(run.task).toMatch(/^write to Bo\n.*- mail {"text":"Hi Bo"}: DONE.*number.*- look {"at":"the diary"}/s);
    expect(run.sources).toEqual(["far"]);
    expect(await rig.call(run.grant, "mail", { text: "Hi Bo" })).toEqual({ number: 1 });
    expect(await rig.start("ann", "write to Bo")).toMatchObject({ job_id: again.job_id });
    expect(await rig.call("ann", "hermes_check", { job_id })).toMatchObject({ resumed_by: again.job_id });
    expect(world.sent).toHaveLength(1);
  });

  test("a request that was waiting can still be approved, is sent once, and its job then goes on by itself", async () => {
    const world = await start();
    const { job_id } = await world.rig.start("ann", "write to Bo", { context: { session_id: "talk" } });
    await world.rig.start("ann", "say next", { context: { session_id: "talk" } });
    void world.rig.call((await world.nthRun(1)).grant, "mail", { text: "Hi Bo" });
    const [request] = await world.pending();

    await world.restart(how);
    await expect.poll(async () => (await world.rig.jobs.get(job_id)).resumedBy).not.toBeNull();
    const rig = await world.restart(how);

    const heir = await rig.call("ann", "hermes_check", { job_id });
    expect(heir).toMatchObject({ status: "pending", resumes: job_id, approvals: [{ approval_id: request.id }] });
    expect(rig.agent.runs).toEqual([]);
    await world.approve(request);
    const run = await world.nthRun(1);
    expect(run.task).toContain('- mail {"text":"Hi Bo"}: DONE');
    expect(await rig.call(run.grant, "mail", { text: "Hi Bo" })).toEqual({ number: 1 });
    run.answer("Sent.");
    expect(await rig.ended("ann", job_id)).toMatchObject({ job_id: heir.job_id, result: "Sent.", cost_usd: 0.1 });
    expect(world.sent).toEqual([{ text: "Hi Bo" }]);
    expect((await rig.entries()).find(({ event }) => event === "tool.dispatched").job_id).toBe(heir.job_id);
    expect(await world.nthRun(2)).toMatchObject({ task: "say next", history: [{ result: "Sent." }] });
    await rig.start("ann", "say last", { context: { session_id: "talk" } });
    expect((await world.nthRun(3)).history.map(({ result }) => result)).toEqual(["Sent.", "next"]);
  });
});

describe("a job that waited for a person at a restart", () => {
  async function waitingAtRestart(settings, options) {
    const world = await start(settings, options);
    const { job_id } = await world.rig.start("ann", "write to Bo");
    void world.rig.call((await world.nthRun(1)).grant, "mail", { text: "Hi Bo" });
    const [request] = await world.pending();
    return { world, job_id, request, rig: await world.restart() };
  }

  test("is told of a denial", async () => {
    const { world, rig, request } = await waitingAtRestart();

    await rig.approvals.deny(request.id, ADMIN, { via: "test", note: "Not today" });

    expect((await world.nthRun(1)).task).toContain('DENIED by a person, who wrote "Not today"');
    expect(world.sent).toEqual([]);
  });

  test.each([
    ["its owner", (rig, job_id) => rig.call("ann", "hermes_cancel", { job_id })],
    ["an operator", async (rig, id) => ({ status: (await rig.jobs.cancel(await rig.jobs.get(id), "admin")).state })],
  ])("is cancelled by %s under its old id, with its request", async (_who, cancel) => {
    const { rig, job_id, request } = await waitingAtRestart();

    expect(await cancel(rig, job_id)).toMatchObject({ status: "cancelled" });

    expect(await rig.approvals.get(request.id)).toMatchObject({ state: "withdrawn" });
  });

  test("uses none of its time until the person has decided", async () => {
    const clock = manualClock();
    const { world, rig, request } = await waitingAtRestart(
      { callers: { ann: { limits: { job_seconds: 60 } } } },
      { clock },
    );

    clock.advance(3_600_000);
    await world.approve(request);

    await vi.waitUntil(() => clock.advance(100) ?? rig.agent.runs.length > 0, { timeout: 30_000, interval: 10 });
    expect(rig.agent.runs[0].grant.msLeft()).toBeGreaterThan(50_000);
  });

  test("does not ask again for a write that was sent long before it could go on", async () => {
    let ahead = 0;
    const clock = { ...systemClock, now: () => Date.now() + ahead };
    const { world, rig, request } = await waitingAtRestart({}, { clock });
    await world.approve(request);
    const { grant } = await world.nthRun(1);

    ahead += 901_000;

    expect(await rig.call(grant, "mail", { text: "Hi Bo" })).toEqual({ number: 1 });
  });

  test("sends a write that was approved during a freeze once that is lifted, and its receipt names the approver", async () => {
    const world = await start();
    await world.rig.start("ann", "write to Bo");
    void world.rig.call((await world.nthRun(1)).grant, "mail");
    const [request] = await world.pending();
    await world.rig.approvals.freeze(ADMIN);
    await world.approve(request);
    const rig = await world.restart();

    await rig.approvals.unfreeze(ADMIN);

    const { grant } = await world.nthRun(1);
    expect(world.sent).toHaveLength(1);
    const trail = (await rig.entries()).filter(({ job_id }) => job_id === grant.job.id);
    expect(summaryOf(trail[0], trail).approvals).toMatchObject([{ state: "approved", operator: "admin" }]);
  });

  test("keeps the later requests of its turn, which are sent only when their own calls come", async () => {
    const world = await start();
    await world.rig.start("ann", "two things");
    const { grant } = await world.nthRun(1);
    const turn = ["mail", "note"].map((name) => ({ name, args: { name } }));
    const drop = await world.rig.calls.askAhead(grant, turn);
    grant.signal.addEventListener("abort", drop);
    void world.rig.call(grant, "mail", { name: "mail" });
    await expect.poll(async () => (await world.pending(2)).filter(({ isAhead }) => isAhead)).toHaveLength(1);
    const rig = await world.restart();

    for (const request of await world.pending(2)) await world.approve(request);

    const run = await world.nthRun(1);
    expect(world.sent).toEqual([{ name: "mail" }]);
    expect(run.task).toContain('- note {"name":"note"}: NOT sent yet');
    expect(await rig.call(run.grant, "note", { name: "note" })).toEqual({ number: 2 });
  });
});

describe("hermes_resume", () => {
  async function atCostLimit(settings, constraints = { max_cost_usd: 0.25 }, before = async () => {}) {
    const world = await start(settings);
    const { job_id } = await world.rig.start("ann", "write to Bo", { constraints });
    const run = await world.nthRun(1);
    await before(world, run.grant);
    run.end(COST_LIMIT);
    await world.rig.ended("ann", job_id);
    const resume = (constraints, id = job_id) => world.rig.call("ann", "hermes_resume", { job_id: id, constraints });
    return { world, rig: world.rig, job_id, resume };
  }

  test.each([
    [undefined, 0.25],
    [{ max_cost_usd: 0.5 }, 0.5],
    [{ max_cost_usd: 50 }, 1],
  ])("with %j gives $%d, within the caller's limit", async (constraints, usd) => {
    const { world, resume } = await atCostLimit();

    await resume(constraints);

    expect((await world.nthRun(2)).grant.job.maxCost).toBe(usd * 1e9);
  });

  test("starts one job however often it is called, and only for the job's owner", async () => {
    const { rig, resume, job_id } = await atCostLimit({ callers: { ann: {}, bo: {} } });
    expect(await rig.call("bo", "hermes_resume", { job_id })).toEqual({ job_id, status: "unknown" });

    const answers = await Promise.all([resume(), resume({ max_cost_usd: 1 }), resume()]);

    expect(new Set(answers.map((answer) => answer.job_id)).size).toBe(1);
    expect(await rig.jobs.list({ limit: 9 })).toHaveLength(2);
  });

  test("asked again after a restart, gives the job that goes on, and not as an old result", async () => {
    const { world, resume } = await atCostLimit();
    await resume();
    void world.rig.call((await world.nthRun(2)).grant, "mail");
    await world.pending();
    await world.restart();

    const again = await resume();

    expect(again).toMatchObject({ status: "pending" });
    expect(again).not.toHaveProperty("replayed");
  });

  test("holds a reworded write for a person though a rule allows it, in every later job, and no other tool", async () => {
    const rules = [{ tools: ["mail", "note"], then: "allow" }];
    const mail = ({ rig }, grant) => rig.call(grant, "mail", { text: "Hi Bo" });
    const { world, rig, resume } = await atCostLimit({ rules }, { max_cost_usd: 0.25 }, mail);
    const second = await resume();
    (await world.nthRun(2)).end(COST_LIMIT);
    await rig.ended("ann", second.job_id);
    await resume({ max_cost_usd: 1 }, second.job_id);
    const { grant } = await world.nthRun(3);

    expect(await rig.call(grant, "mail", { text: "Hi Bo" })).toEqual({ number: 1 });
    expect(await rig.call(grant, "note")).toEqual({ number: 2 });
    const reworded = rig.call(grant, "mail", { text: "Hello Bo" });

    const [request] = await world.pending();
    expect(world.sent).toHaveLength(2);
    await world.approve(request);
    expect(await reworded).toEqual({ number: 3 });
  });

  test("holds it though an allowance covers it, and takes no new allowance", async () => {
    const { world, rig, resume } = await atCostLimit({}, {}, async (world, grant) => {
      const answer = world.rig.call(grant, "mail", { text: "Hi Bo" });
      await world.approve((await world.pending())[0], { allow: { span: "always" } });
      await answer;
      expect(await world.rig.call(grant, "mail", { text: "Covered" })).toEqual({ number: 2 });
    });
    await resume();

    void rig.call((await world.nthRun(2)).grant, "mail", { text: "Hello Bo" });

    const [request] = await world.pending();
    await expect(world.approve(request, { allow: { span: "job" } })).rejects.toThrow("takes no allowance");
    expect(world.sent).toHaveLength(2);
  });

  test("gives no tool that the old job lacked", async () => {
    const { world, rig, resume } = await atCostLimit({}, { tools_allowed: ["look"] });

    await resume({ tools_allowed: ["*"] });

    const { grant } = await world.nthRun(2);
    expect(rig.calls.list(grant).map(({ name }) => name)).toEqual(["look"]);
    expect(narrowedFurther(["a_*", "b_one"], ["a_one", "b_*", "c"])).toEqual(["a_one", "b_one"]);
  });

  test("refuses a job that runs, completed, was cancelled, has no lanes or comes from a backup", async () => {
    const world = await start();
    const ids = {};
    for (const task of ["say done", "cancelled", "restored"]) ids[task] = (await world.rig.start("ann", task)).job_id;
    const refusalOf = async (rig, job_id) => (await rig.call("ann", "hermes_resume", { job_id })).next_step;
    await world.rig.agent.runOf("restored");
    expect(await refusalOf(world.rig, ids.restored)).toContain("it is still running");
    await world.rig.call("ann", "hermes_cancel", { job_id: ids.cancelled });
    await world.rig.log.commit(afterRestore);
    const rig = await world.restart("kill");
    await rig.ended("ann", ids.restored);

    expect(await refusalOf(rig, ids["say done"])).toContain("only a job that was interrupted or met a limit");
    expect(await refusalOf(rig, ids.cancelled)).toContain("only a job that was interrupted or met a limit");
    expect(await refusalOf(rig, ids.restored)).toContain("comes from a backup");
    const unmetered = (await start({ lanes: 0 })).rig;
    expect(await unmetered.call("ann", "hermes_resume", { job_id: "x" })).toMatchObject({ reason: "unknown_tool" });
  });

  test("refuses a job that had ended before a backup, since it may have been resumed after that", async () => {
    const { rig, resume } = await atCostLimit();

    await rig.log.commit(afterRestore);

    expect(await resume()).toMatchObject({ reason: "not_resumable", next_step: expect.stringContaining("backup") });
  });

  test("tells the job that the earliest of very many writes are left out", async () => {
    const { world, resume } = await atCostLimit(
      { ...ALLOW_MAIL, callers: { ann: { limits: { job_usd: 20, day_usd: 20 } } } },
      {},
      ({ rig }, grant) => Promise.all(Array.from({ length: 101 }, (_, to) => rig.call(grant, "mail", { to }))),
    );

    await resume();

    expect((await world.nthRun(2)).task).toContain("earlier calls are left out");
  });

  test.each([undefined, "talk"])("hands on the last workspace that was stored (session: %s)", async (session_id) => {
    const world = await start({}, { sandboxed: true });
    const files = ["given.txt", "changed.txt"].map((name) => ({ name, text: name }));
    const { job_id } = await world.rig.start("ann", "report", { context: { files, session_id } });
    const first = await world.nthRun(1);
    const blob = await saveBlob(world.rig, Readable.from([Buffer.from("half")]));
    const changed = { ...blob, name: "changed.txt", executable: false, isOutput: true };
    const unchanged = first.files.given.filter(({ name }) => session_id && name === "given.txt");
    first.end({ ...COST_LIMIT, workspace: { files: [changed, ...unchanged], leftOut: [] } });
    await world.rig.ended("ann", job_id);
    const second = await world.rig.call("ann", "hermes_resume", { job_id });
    await world.nthRun(2);
    const rig = await world.restart("kill");
    await rig.ended("ann", second.job_id);

    await rig.call("ann", "hermes_resume", { job_id: second.job_id });

    const { given, inherited, made } = (await world.nthRun(1)).files;
    expect([...given, ...inherited]).toMatchObject([{ name: "given.txt" }]);
    expect(made).toMatchObject([{ name: "changed.txt", sha256: blob.sha256 }]);
  });
});

test.each([false, true])(
  "a request that is repeated after retry_seconds is a new job (resumed: %s)",
  async (resumed) => {
    const clock = manualClock();
    const world = await start({}, { clock });
    const { job_id } = await world.rig.start("ann", "daily");
    await world.nthRun(1);
    const rig = await world.restart();

    clock.advance(901_000);
    if (resumed) await rig.call("ann", "hermes_resume", { job_id });

    expect(await rig.start("ann", "daily")).not.toHaveProperty("resumes");
  },
);

test("the time for which the gateway was down is not a job's own, though its write is sent again after that", async () => {
  const clock = manualClock();
  const world = await start({ callers: { ann: { limits: { job_seconds: 60 } } } }, { clock });
  await world.rig.start("ann", "write to Bo");
  const { grant } = await world.nthRun(1);
  const rig = await world.restart();
  clock.advance(600_000);
  await rig.log.record({ event: "tool.dispatched", job_id: grant.job.id, tool: "mail", attempt: 2 });

  const { job_id } = await rig.start("ann", "write to Bo");

  expect((await rig.jobs.get(job_id)).terms.limitMs).toBe(60_000);
});

test("a job that is queued behind its session's wait for a person does not run out of time", async () => {
  const clock = manualClock();
  const world = await start({ callers: { ann: { limits: { job_seconds: 60 } } } }, { clock });
  const { rig } = world;
  const inSession = { context: { session_id: "talk" } };
  await rig.start("ann", "write to Bo", inSession);
  const first = await world.nthRun(1);
  const sent = rig.call(first.grant, "mail");
  const [request] = await world.pending();
  const { job_id } = await rig.start("ann", "say next", inSession);
  await vi.waitUntil(async () => clock.advance(100) ?? (await rig.jobs.get(job_id)).waitingSince, { timeout: 30_000 });

  clock.advance(3_600_000);
  await world.approve(request);
  await sent;
  first.answer("Sent.");

  expect(await rig.ended("ann", job_id)).toMatchObject({ status: "completed", result: "next" });
});
