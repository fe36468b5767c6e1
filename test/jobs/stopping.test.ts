import { expect, test } from "vitest";
import { afterRestore } from "../../src/jobs/sweep.ts";
import { scratchFolder } from "../support/scratch.ts";
import { fillDisk, startRig } from "./rig.ts";

test("a cancel stops the run, and a late finish never overwrites it", async () => {
  const { agent, start, call } = await startRig({ lanes: 1 });
  const [running, queued] = [await start("ann", "running"), await start("ann", "queued")];
  const run = await agent.runOf("running");

  expect(await call("ann", "hermes_cancel", { job_id: queued.job_id })).toMatchObject({ status: "cancelled" });
  const cancelled = await call("ann", "hermes_cancel", { job_id: running.job_id });
  run.answer("too late");

  expect(run.grant.signal.aborted).toBe(true);
  expect(cancelled).toMatchObject({ status: "cancelled", finished_at: expect.any(Number) });
  expect(await call("ann", "hermes_check", { job_id: running.job_id })).toEqual(cancelled);
  expect(agent.runs).toHaveLength(1);
});

test("cancelling a job that has ended changes nothing", async () => {
  const { start, call, ended } = await startRig();
  const { job_id } = await start("ann", "say done");
  const before = await ended("ann", job_id);
  expect(await call("ann", "hermes_cancel", { job_id })).toEqual(before);
});

test("a job shows the approvals that it waits for, and its end withdraws them inside its trail", async () => {
  const rules = [{ tools: ["agentkeys_memory_put"], then: "approve" }];
  const { agent, start, call, approvals, entries } = await startRig({ rules });
  const { job_id } = await start("ann", "write");
  const held = call((await agent.runOf("write")).grant, "agentkeys_memory_put", { namespace: "a", content: "b" });
  const waitsFor = async () => (await call("ann", "hermes_check", { job_id })).approvals;
  await expect.poll(waitsFor).toMatchObject([{ tool: "agentkeys_memory_put" }]);
  const [{ approval_id }] = await waitsFor();

  await call("ann", "hermes_cancel", { job_id });
  await held;

  expect(await approvals.get(approval_id)).toMatchObject({ state: "withdrawn" });
  const trail = (await entries()).filter((entry) => entry.job_id === job_id).map(({ event }) => event);
  expect(trail).toEqual(["job.accepted", "job.started", "approval.requested", "write.closed", "job.ended"]);
});

test("a cancel works while the log is unwritable, and is recorded once it is writable again", async () => {
  const rig = await startRig({ lanes: 1 });
  const jobs = [await rig.start("ann", "running"), await rig.start("ann", "queued")];
  const run = await rig.agent.runOf("running");
  const mend = await fillDisk(rig);

  for (const { job_id } of jobs) {
    expect(await rig.call("ann", "hermes_cancel", { job_id })).toMatchObject({ status: "cancelled" });
  }
  expect(run.grant.signal.aborted).toBe(true);
  mend();

  const endings = async () =>
    (await rig.entries()).flatMap(({ event, outcome }) => (event === "job.ended" ? outcome : []));
  await expect.poll(endings).toEqual(["cancelled", "cancelled"]);
  expect(rig.agent.runs).toHaveLength(1);
});

test("reset stops the owner's jobs and clears its list, but not the operators'", async () => {
  const { agent, start, call, ended, jobs } = await startRig();
  await ended("ann", (await start("ann", "say done")).job_id);
  const { job_id } = await start("ann", "running");
  const run = await agent.runOf("running");

  expect(await call("ann", "hermes_reset")).toEqual({ cleared: 2, by_status: { completed: 1, running: 1 } });

  expect(await call("ann", "hermes_check", { job_id })).toEqual({ job_id, status: "unknown" });
  await expect.poll(() => jobs.list({ limit: 5 })).toMatchObject([{ state: "cancelled" }, { state: "completed" }]);
  expect(run.grant.signal.aborted).toBe(true);
});

test("a restart keeps results and queued jobs, and a running job ends interrupted and is not run again", async () => {
  const folder = scratchFolder();
  const before = await startRig({ lanes: 1 }, { folder });
  const jobs = [];
  for (const task of ["say kept", "running", "say queued"]) jobs.push(await before.start("ann", task));
  const run = await before.agent.runOf("running");
  await before.jobs.stop();
  await before.close();

  const after = await startRig({ lanes: 1 }, { folder });

  expect(run.grant.signal.aborted).toBe(true);
  expect(await Promise.all(jobs.map(({ job_id }) => after.ended("ann", job_id)))).toMatchObject([
    { status: "completed", result: "kept" },
    { status: "failed", reason: "interrupted" },
    { status: "completed", result: "queued" },
  ]);
  expect(after.agent.runs.map(({ task }) => task)).toEqual(["say queued"]);
});

test("a client that waits when the gateway stops gets an answer, also for a job that is still queued", async () => {
  const { agent, start, jobs } = await startRig({ lanes: 1, callers: { ann: { limits: { wait_seconds: 1000 } } } });
  const running = start("ann", "running");
  await agent.runOf("running");
  const queued = start("ann", "queued");
  await expect.poll(() => jobs.list({ limit: 5 })).toHaveLength(2);

  await jobs.stop();

  expect([await running, await queued]).toMatchObject([{ reason: "interrupted" }, { status: "pending" }]);
});

test("the queued jobs of a restored backup are interrupted, never run", async () => {
  const folder = scratchFolder();
  const before = await startRig({}, { folder });
  before.agent.setHealth("starting");
  const { job_id } = await before.start("ann", "say twice");
  await before.jobs.stop();
  await before.log.commit(afterRestore);
  await before.close();

  const after = await startRig({}, { folder });

  expect(await after.call("ann", "hermes_check", { job_id })).toMatchObject({
    status: "failed",
    reason: "interrupted",
  });
  expect(after.agent.runs).toEqual([]);
});

test.each([
  ["hermes_execute_task", { task: "x" }],
  ["hermes_ask", { prompt: "x" }],
  ["ask", { prompt: "x" }],
])("if the disk fills while %s waits, its caller is not told that nothing was done", async (tool, args) => {
  const rig = await startRig({ callers: { ann: { limits: { wait_seconds: 60 } } } });
  const leave = new AbortController();
  const waiting = rig.call("ann", tool, args, { signal: leave.signal });
  const run = await rig.agent.runOf("x");
  const mend = await fillDisk(rig);
  leave.abort();
  expect(await waiting).toEqual({
    status: "outcome_unknown",
    reason: "log_unwritable",
    next_step: expect.stringMatching(/disk is full.*repeat the same request/),
  });

  mend();
  await rig.log.record({ event: "test.written" });
  run.answer("the answer");
  expect(JSON.stringify(await rig.call("ann", tool, args))).toContain("the answer");
  expect(rig.agent.runs).toHaveLength(1);
});

test.each([
  ["hermes_reset", {}, "jobs.cleared"],
  ["agentkeys_audit_append", { event: { chose: "tea" } }, "agent.noted"],
])("if the disk fills just after %s has acted, its caller is told that it did", async (tool, args, event) => {
  const rig = await startRig();
  await rig.start("ann", "x");
  const filling = new Promise((resolve) => rig.log.onEntry((entry) => entry.event === event && resolve(fillDisk(rig))));
  expect(await rig.call("ann", tool, args)).toMatchObject({ status: "outcome_unknown", reason: "log_unwritable" });
  (await filling)();
  const recorded = async () => (await rig.entries()).filter((entry) => entry.tool === tool).map(({ event }) => event);
  await expect.poll(recorded).toContain("tool.called");
});

test("a job that was accepted, and then cannot be read, is named to its caller", async () => {
  const rig = await startRig({ lanes: 1 });
  await rig.start("ann", "first");
  const first = await rig.agent.runOf("first");
  const { read } = rig.store;
  const away = { executeQuery: () => Promise.reject(new Error("The database is away.")) };
  const stopHearing = rig.log.onEntry(({ event }) => {
    if (event === "job.accepted") rig.store.read = { ...away, getExecutor: () => read.getExecutor() };
  });
  const answer = await rig.start("ann", "say done");
  stopHearing();
  rig.store.read = read;
  expect(answer).toMatchObject({ status: "outcome_unknown", reason: "store_unreadable" });
  first.answer("done");
  expect(await rig.ended("ann", answer.job_id)).toMatchObject({ status: "completed" });
});
