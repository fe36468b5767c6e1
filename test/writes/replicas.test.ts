// Two replicas in one process, so that a test can choose the moment at which each acts.
import { setTimeout } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Abortable, deferred } from "../../src/lib/async/index.ts";
import { startRig } from "../jobs/rig.ts";
import { scratchFolder } from "../support/scratch.ts";

const grant = { owner: { caller: "ann", actor: "" }, agent: null, job: null, signal: new Abortable() };

async function twoReplicas(run = async () => {}) {
  const folder = scratchFolder();
  const settings = {
    callers: { ann: { tools: ["*"], limits: { wait_seconds: 60 } } },
    rules: [{ tools: ["append"], then: "allow" }],
  };
  const replicas = [await startRig(settings, { folder }), await startRig(settings, { folder })];
  const sent = [];
  const append = {
    ...{ name: "append", effect: "write", definition: {}, server: "s", address: "s" },
    async run({ args }) {
      sent.push(args);
      await run();
      return { kind: "answered", result: { content: [{ type: "text", text: `line ${sent.length}` }] } };
    },
  };
  const tools = [append];
  for (const { sources } of replicas) sources.push({ tools: () => tools });
  return { replicas, sent, runs: () => replicas.flatMap(({ agent }) => agent.runs) };
}

function afterNextCommit({ log }) {
  const commit = log.commit.bind(log);
  return new Promise((resolve) =>
    vi.spyOn(log, "commit").mockImplementationOnce((change) => commit(change).finally(resolve)),
  );
}

/** The first replica's word that it has delivered its answer comes only after the second has looked. */
async function repeatAtOnce([one, other], call) {
  const first = await one.calls.call(grant, call);
  const looked = afterNextCommit(other);
  for (const way of ["commitWithNext", "commitWithRetry"]) {
    const commit = one.log[way].bind(one.log);
    vi.spyOn(one.log, way).mockImplementationOnce((change) => looked.then(() => commit(change)));
  }
  first.onDelivered();
  return other.calls.call(grant, call);
}

test("a write that is made again on another replica, as soon as its result has come, is a new write", async () => {
  const { replicas, sent } = await twoReplicas();
  const again = await repeatAtOnce(replicas, { name: "append", args: { line: "x" } });
  expect([again.result.content[0].text, again.replayed]).toEqual(["line 2", undefined]);
  expect(sent).toHaveLength(2);
});

test("and a job is a new job", async () => {
  const { replicas, runs } = await twoReplicas();
  await repeatAtOnce(replicas, { name: "hermes_execute_task", args: { task: "say hi" } });
  await expect.poll(runs).toHaveLength(2);
});

test.each([
  ["write", { name: "append", args: { line: "x" } }],
  ["job", { name: "hermes_execute_task", args: { task: "say hi" } }],
])("a retry that came before the result was delivered is never a second %s", async (_, call) => {
  const { replicas, sent, runs } = await twoReplicas();
  const [one, other] = replicas;
  const first = await one.calls.call(grant, call);
  const looked = afterNextCommit(other);
  const retry = other.calls.call(grant, call);
  await looked.then(() => setTimeout(2));
  first.onDelivered();

  expect(JSON.stringify(await retry)).toContain("replayed");
  expect([...sent, ...runs()]).toHaveLength(1);
});

test("a result that was never delivered is collected on another replica", async () => {
  const { replicas, sent } = await twoReplicas();
  for (const { call } of replicas) expect(await call("ann", "append", {}, { lost: true })).toEqual({ text: "line 1" });
  expect(sent).toHaveLength(1);
});

test("once a replica has been taken for dead and its write recovered, its late answer changes nothing", async () => {
  const answered = deferred();
  const { replicas, sent } = await twoReplicas(() => answered.promise);
  const [one, other] = replicas;
  const calling = one.call("ann", "append");
  await expect.poll(() => sent).toHaveLength(1);
  vi.spyOn(other.store, "isGone").mockResolvedValue(true);
  const outcomes = async () => (await other.entries()).filter(({ event }) => event === "tool.called");
  await expect.poll(outcomes).toHaveLength(1);

  answered.resolve();

  expect(await calling).toMatchObject({ status: "outcome_unknown" });
  expect(await outcomes()).toMatchObject([{ outcome: "unknown", reason: "gateway_stopped" }]);
});
