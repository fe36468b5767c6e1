import { expect, onTestFinished, test } from "vitest";
import { manualClock } from "../support/context.ts";
import { ADMIN, startRig } from "./rig.ts";

test("constraints narrow a caller's limits and never widen them", async () => {
  const limits = { job_usd: 0.5, job_seconds: 100, job_steps: 7 };
  const clock = manualClock();
  const callers = { ann: { limits, job_tools: ["files_*"], memory: ["travel"] } };
  const { agent, start } = await startRig({ callers }, { clock });
  await start("ann", "wider", { constraints: { max_cost_usd: 1e300, max_duration_s: 1e300 } });
  await start("ann", "narrower", {
    constraints: { max_cost_usd: 0.1, max_duration_s: 2.5, tools_allowed: ["files.read"] },
    context: { memory_namespaces: ["travel", "money", "*"] },
  });

  const terms = async (task) => (await agent.runOf(task)).grant.job;
  expect(await terms("wider")).toMatchObject({
    maxCost: 5e8,
    maxSteps: 7,
    limitMs: 100_000,
    memory: ["travel"],
  });
  expect(await terms("narrower")).toMatchObject({
    maxCost: 1e8,
    deadline: clock.now() + 2500,
    tools: ["files_*"],
    narrowedTo: ["files_read"],
    memory: ["travel"],
  });
});

test.each([
  [{ task: " \n" }],
  [{ task: "x", max_cost_usd: 1 }],
  [{ task: "x", constraints: { max_cost: 1 } }],
  [{ task: "x", constraints: { max_cost_usd: -1 } }],
  [{ task: "x", constraints: { max_duration_s: 0 } }],
  [{ task: "x", constraints: { tools_allowed: "files_read" } }],
])("%j starts no job", async (args) => {
  const { call, jobs } = await startRig();
  expect(await call("ann", "hermes_execute_task", args)).toMatchObject({ status: "invalid_arguments" });
  expect(await jobs.list({ limit: 1 })).toEqual([]);
});

test("an actor in the arguments must be the header's", async () => {
  const { start } = await startRig({ callers: { ann: { actors: ["*"] }, bob: {} } });
  const named = { context: { actor_omni: "mia" } };
  expect(await start("ann/max", "x", named)).toMatchObject({ status: "denied", reason: "actor_mismatch" });
  expect(await start("bob", "x", named)).toMatchObject({ status: "denied", reason: "actor_mismatch" });
  expect(await start("ann/mia", "x", named)).toHaveProperty("job_id");
});

test("time runs from acceptance, in the queue too, and the result says what was done so far", async () => {
  const clock = manualClock();
  const { agent, start, call, ended, entries } = await startRig({ lanes: 1 }, { clock });
  const running = await start("ann", "endless", { constraints: { max_duration_s: 20 } });
  const queued = await start("ann", "queued", { constraints: { max_duration_s: 10 } });
  const run = await agent.runOf("endless");
  await call(run.grant, "agentkeys_identity_whoami");
  run.said = "Half way.";

  clock.advance(10_000);
  // Also fires an alarm that was being set while the clock jumped.
  const ticking = setInterval(() => clock.advance(0), 20);
  onTestFinished(() => clearInterval(ticking));
  expect(await ended("ann", queued.job_id)).toMatchObject({ status: "failed", reason: "time_limit", steps_taken: 0 });
  expect(run.grant.signal.aborted).toBe(false);
  clock.advance(10_000);

  expect(run.grant.signal.aborted).toBe(true);
  const { result } = await ended("ann", running.job_id);
  expect(result).toMatch(/time limit of 20 s.*called agentkeys_identity_whoami.*Half way\./s);
  expect(agent.runs).toHaveLength(1);
  expect((await entries()).filter(({ event }) => event === "job.ended")).toMatchObject([
    { job_id: queued.job_id, outcome: "failed", reason: "time_limit" },
    { job_id: running.job_id, outcome: "failed", reason: "time_limit", duration_ms: 20_000 },
  ]);
});

test("a run that ends completed with no output is a failed job", async () => {
  const { start, ended } = await startRig();
  const { job_id } = await start("ann", "say  \n");
  expect(await ended("ann", job_id)).toMatchObject({ status: "failed", reason: "agent_error" });
});

test("a model with no known price, or no model, is refused by naming the setting", async () => {
  const backends = [{ url: "http://127.0.0.1:9/v1", model: "nobody-knows-this-one" }];
  const { start, reload } = await startRig({ models: { default: { backends } } });
  const naming = (setting) => ({ next_step: expect.stringMatching(setting) });
  expect(await start("ann", "x")).toMatchObject({ reason: "no_price", ...naming(/models\.default.*price/) });

  await reload({ ann: {} }, { models: {} });
  expect(await start("ann", "x")).toMatchObject({ reason: "no_model", ...naming(/models\.default/) });
  await reload({ ann: {} }, { models: { default: { backends: [{ ...backends[0], price: "free" }] } } });
  expect(await start("ann", "x")).toHaveProperty("job_id");
});

test("without lanes a job has no cost, and a limit that cannot be enforced is refused", async () => {
  const callers = { ann: {}, capped: { limits: { job_usd: 1 } }, daily: { limits: { day_usd: 5 } } };
  const { start, call, ended } = await startRig({ lanes: 0, models: {}, callers });
  const { job_id } = await start("ann", "say hi", { constraints: { max_duration_s: 60 } });
  expect(await ended("ann", job_id)).toMatchObject({ status: "completed", cost_usd: null });

  for (const [refused, names] of [
    [await start("ann", "x", { constraints: { max_cost_usd: 1 } }), "max_cost_usd"],
    [await start("ann", "x", { constraints: { tools_allowed: [] } }), "tools"],
    [await call("ann", "hermes_ask", { prompt: "x", toolsets: ["web"] }), "toolsets"],
    [await start("capped", "x"), "callers.capped.limits.job_usd"],
    [await start("daily", "x"), "callers.daily.limits.day_usd"],
  ]) {
    expect(refused).toMatchObject({ reason: "limit_unenforceable", next_step: expect.stringContaining(names) });
  }
});

test("a freeze stops every job on an agent without lanes, and none on one that has them", async () => {
  const agents = { hermes: { url: "http://127.0.0.1:9", api_key: "unused" }, laned: { lanes: 2 } };
  const rig = await startRig({ agents, callers: { ann: { limits: { jobs_at_once: 1 } } } });
  const jobs = [await rig.start("ann", "running"), await rig.start("ann", "queued")];
  await rig.call("ann", "laned_execute_task", { task: "goes on" });
  const [, spared] = [await rig.agent.runOf("running"), await rig.agents.get("laned").runOf("goes on")];

  await rig.approvals.freeze(ADMIN);

  for (const { job_id } of jobs) {
    expect(await rig.ended("ann", job_id)).toMatchObject({ status: "cancelled", reason: "frozen" });
  }
  expect(await rig.start("ann", "new")).toMatchObject({ status: "denied", reason: "frozen" });
  expect(rig.agent.runs).toHaveLength(1);
  expect(spared.grant.signal.aborted).toBe(false);
});

test("a reload ends the jobs of a removed caller, and those past a lowered time limit", async () => {
  const { agent, start, reload, jobs } = await startRig({ lanes: 2, callers: { ann: {}, bob: {} } });
  const started = [await start("ann", "a"), await start("ann", "queued"), await start("bob", "b")];
  await agent.runOf("b");

  await reload({ bob: { limits: { job_seconds: 0.001 } } });

  const reasons = () => Promise.all(started.map(async ({ job_id }) => (await jobs.get(job_id)).ending?.reason));
  await expect.poll(reasons).toEqual(["caller_removed", "caller_removed", "time_limit"]);
});

test("a reload ends the jobs of an actor that is no longer allowed, and no other's", async () => {
  const { agent, start, reload } = await startRig({ callers: { ann: { actors: ["mia", "max"] } } });
  const { job_id } = await start("ann/mia", "mia's");
  await start("ann/max", "max's");
  const spared = await agent.runOf("max's");

  await reload({ ann: { actors: ["max"] } });

  await expect.poll(() => agent.runs.find(({ grant }) => grant.job.id === job_id)?.grant.signal.aborted).toBe(true);
  expect(spared.grant.signal.aborted).toBe(false);
});

test("a visitor from Cloudflare Access, who is an actor of a caller without `actors`, has its job run", async () => {
  const { start, ended } = await startRig();
  const { job_id } = await start("ann/visitor@example.com", "say hi");
  expect(await ended("ann/visitor@example.com", job_id)).toMatchObject({ status: "completed" });
});

test("the account of a stopped job counts a resent write once, and names those without an answer or a decision", async () => {
  const { agent, start, ended, log } = await startRig();
  const { job_id } = await start("ann", "write");
  const run = await agent.runOf("write");
  for (const [event, tool, approval_id, outcome] of [
    ["tool.called", "read", undefined, "ok"],
    ["tool.called", "read", undefined, "ok"],
    ["tool.called", "down", undefined, "unavailable"],
    ["tool.called", "publish", "a", "unknown"],
    ["tool.called", "publish", "a", "ok"],
    ["tool.dispatched", "delete", "b"],
    ["tool.called", "pay", "c", "error"],
    ["write.unknown", "pay", "c", "unknown"],
    ["approval.requested", "drop", "d"],
    ["approval.decided", "drop", "d", "denied"],
    ["approval.requested", "deploy", "e"],
  ]) {
    await log.record({ event, job_id, tool, approval_id, outcome });
  }

  run.end({ kind: "failed", reason: "step_limit", detail: "Out of steps.", output: "Cut \ud83d" });

  expect((await ended("ann", job_id)).result).toBe(
    "Out of steps. So far it had called read (2 times), publish. It had sent delete, pay and had no answer yet: that may have taken effect. It had asked for deploy, which had not been decided yet and which was not sent.\n\nThe agent had said:\nCut \ufffd",
  );
});

test("tasks and results expire with the log's content, and the job's figures stay", async () => {
  const clock = manualClock();
  const { start, ended, jobs } = await startRig({ audit: { keep_content_days: 1 } }, { clock });
  const { job_id } = await start("ann", "say a private thing");
  await ended("ann", job_id);

  clock.advance(86_400_001);

  await expect.poll(() => jobs.taskOf(job_id)).toBe(null);
  expect(await jobs.get(job_id)).toMatchObject({ state: "completed", result: null, excerpt: null });
  expect((await start("ann", "say a private thing")).job_id).not.toBe(job_id);
});
