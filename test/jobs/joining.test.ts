import { expect, test } from "vitest";
import { ownerIn } from "../../src/http/admin/routes/jobs/start.ts";
import { manualClock, settingsFrom } from "../support/context.ts";
import { ADMIN, startRig } from "./rig.ts";

const patient = { limits: { wait_seconds: 60 } };

test("the same request joins its job while it is open, and until somebody has received the result", async () => {
  const { agent, call, ended } = await startRig();
  const ask = (options) => call("ann", "hermes_execute_task", { task: "count" }, options);
  const ids = (await Promise.all([ask(), ask(), ask()])).map(({ job_id }) => job_id);
  (await agent.runOf("count")).answer("three");
  await ended("ann", ids[0]);

  expect(new Set(ids).size).toBe(1);
  expect(await ask({ lost: true })).toMatchObject({ job_id: ids[0], result: "three" });
  expect(await ask()).toMatchObject({ job_id: ids[0], result: "three" });
  expect(agent.runs).toHaveLength(1);
  expect((await ask()).job_id).not.toBe(ids[0]);
});

test("a result that was collected with hermes_check is received too, but not one that was only listed", async () => {
  const { start, call, ended } = await startRig();
  const { job_id } = await start("ann", "say hi");
  await ended("ann", job_id);

  await call("ann", "hermes_check");
  expect(await start("ann", "say hi")).toMatchObject({ job_id });
  await call("ann", "hermes_check", { job_id });
  expect((await start("ann", "say hi")).job_id).not.toBe(job_id);
});

test("where a rule asks for approval of the delegating call itself, each approved call is a job of its own", async () => {
  const rules = [{ tools: ["hermes_execute_task"], then: "approve" }];
  const { agent, start, call, approvals } = await startRig({ rules, callers: { ann: patient } });
  for (const runs of [1, 2]) {
    const { approval_id } = await start("ann", "say hi");
    await approvals.approve(approval_id, ADMIN, { via: "test" });
    expect(await call("ann", "approval_check", { approval_id, wait_s: 60 })).toMatchObject({ result: "hi" });
    expect(agent.runs).toHaveLength(runs);
  }
});

test("another owner, session or limit makes another job", async () => {
  const { start } = await startRig({ callers: { ann: { actors: ["*"] }, bob: { actors: ["*"] } } });
  const jobs = [
    await start("ann/mia", "x"),
    await start("ann/max", "x"),
    await start("bob/mia", "x"),
    await start("ann/mia", "x", { context: { session_id: "s" } }),
    await start("ann/mia", "x", { constraints: { max_cost_usd: 0.5 } }),
    await start("ann/mia", "x", { constraints: { tools_allowed: [] } }),
  ];
  expect(new Set(jobs.map(({ job_id }) => job_id)).size).toBe(6);
});

test("a job outlives a client that disconnects, and can be found without its id", async () => {
  const { agent, call, ended } = await startRig({ callers: { ann: patient } });
  const client = new AbortController();
  const waiting = call("ann", "hermes_execute_task", { task: "slow work" }, { signal: client.signal, lost: true });
  const run = await agent.runOf("slow work");
  client.abort();
  await waiting;
  run.answer("finished anyway");

  const { jobs } = await call("ann", "hermes_check");
  expect(jobs).toMatchObject([{ task: "slow work" }]);
  expect(await ended("ann", jobs[0].job_id)).toMatchObject({ status: "completed", result: "finished anyway" });
});

test("a waiting client is told the job's id and state as progress", async () => {
  const { agent, call } = await startRig({ callers: { ann: patient } });
  const told = [];
  const waiting = call("ann", "hermes_execute_task", { task: "x" }, { onProgress: (progress) => told.push(progress) });
  const run = await agent.runOf("x");

  await expect.poll(() => told.at(-1)?.message).toBe(`Job ${run.grant.job.id} is running.`);
  run.answer("done");
  expect(await waiting).toMatchObject({ status: "completed" });
  expect(told.map(({ progress }) => progress)).toEqual(told.map((_, index) => index + 1));
});

test("no owner can see, cancel or reset another's job", async () => {
  const { agent, start, call } = await startRig({ callers: { ann: { actors: ["*"] }, bob: { actors: ["*"] } } });
  const { job_id } = await start("ann/mia", "private");
  const run = await agent.runOf("private");

  for (const other of ["ann/max", "bob/mia"]) {
    expect(await call(other, "hermes_check", { job_id })).toEqual({ job_id, status: "unknown" });
    expect(await call(other, "hermes_cancel", { job_id })).toEqual({ job_id, status: "unknown" });
    expect(await call(other, "hermes_check")).toEqual({ jobs: [] });
    expect(await call(other, "hermes_reset")).toEqual({ cleared: 0, by_status: {} });
  }
  expect(run.grant.signal.aborted).toBe(false);
});

test("a result that nobody received is replayed, and says so, only for retry_seconds", async () => {
  const clock = manualClock();
  const { agent, call, ended } = await startRig({}, { clock });
  const daily = () => call("ann", "hermes_ask", { prompt: "say hi", async_mode: true });
  const first = await daily();
  const { finished_at } = await ended("ann", first.job_id);
  expect(first.replayed).toBeUndefined();

  clock.advance(899_000);
  expect(await daily()).toMatchObject({ job_id: first.job_id, replayed: true, finished_at });
  expect(await call("ann", "ask", { prompt: "say hi" }, { lost: true })).toMatchObject({ reply: "hi", replayed: true });
  expect(await call("ann", "hermes_execute_task", { task: "say hi" }, { lost: true })).toMatchObject({
    result: "hi",
    replayed: true,
  });

  clock.advance(1000);
  const second = await daily();
  expect(second).toEqual({ job_id: expect.not.stringMatching(first.job_id), status: "pending" });
  await expect.poll(() => agent.runs).toHaveLength(2);
});

test("an admin's request joins only its own repeat, by its id", async () => {
  const { jobs } = await startRig();
  const request = { agent: "hermes", owner: { caller: "ann", actor: "" }, task: "x" };
  const start = async (requestId) => (await jobs.accept(request, { operator: "admin", requestId })).id;
  const ids = await Promise.all(["a", "a", "b", undefined, undefined].map(start));
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3, 4]);
});

test("a dotted spelling makes a caller one that delegates", () => {
  const settings = settingsFrom({
    agents: { hermes: {} },
    callers: { other: {}, ann: { tools: ["hermes.execute_task"] } },
  });
  expect(ownerIn({}, settings, "").owner.caller).toBe("ann");
});
