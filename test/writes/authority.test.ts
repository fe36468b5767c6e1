// The ledger and the path in the test's own process, with a server and an agent that the test plays.
import { expect, test } from "vitest";
import { answerWith } from "../../src/core/tools.ts";
import { deferred } from "../../src/lib/async/promises.ts";
import { ADMIN, startRig } from "../jobs/rig.ts";

const PROMPT = { name: "dangerous_command", effect: "prompt", definition: {} };
const REFUSED = { kind: "not_sent", reason: "server_down", detail: "It refused the connection." };

/** A rig with one more tool, `apply`. Each attempt takes the next of `faults`, or else has its effect. */
async function startWithApply(settings = {}, definition = {}) {
  const [effects, faults] = [[], []];
  const run = async ({ args }) => faults.shift() ?? (effects.push(args) && answerWith({ applied: true }));
  const tools = [{ name: "apply", server: "ops", address: "ops", effect: "write", definition, run }];
  const rig = await startRig(settings);
  rig.sources.push({ tools: () => tools });
  return {
    ...rig,
    effects,
    faults,
    approve: (id) => rig.approvals.approve(id, ADMIN, { via: "test" }),
    stateOf: async (id) => (await rig.approvals.get(id)).state,
    async pending() {
      const look = () => rig.store.read.selectFrom("writes").select("id").where("state", "=", "pending").execute();
      await expect.poll(look).toHaveLength(1);
      return (await look())[0].id;
    },
  };
}

test("a write that was still connecting when its job was cancelled is not tried again", async () => {
  const rig = await startWithApply();
  const connecting = deferred();
  rig.faults.push(connecting.promise);
  const { job_id } = await rig.start("ann", "fix it");
  const held = rig.call((await rig.agent.runOf("fix it")).grant, "apply");
  const id = await rig.pending();
  await rig.approve(id);
  await expect.poll(() => rig.stateOf(id)).toBe("dispatching");

  await rig.call("ann", "hermes_cancel", { job_id });
  await held;
  connecting.resolve(REFUSED);
  await expect.poll(() => rig.stateOf(id)).toMatch(/withdrawn|done/);
  expect(rig.effects).toEqual([]);
});

test("a job whose cancel is on record writes nothing, though its own replica has yet to hear of it", async () => {
  const rig = await startWithApply({ rules: [{ tools: ["apply"], then: "allow" }] });
  const { job_id } = await rig.start("ann", "fix it");
  const { grant } = await rig.agent.runOf("fix it");
  await rig.call("ann", "hermes_cancel", { job_id });

  const unaware = { ...grant, signal: new AbortController().signal };
  expect(await rig.call(unaware, "apply")).toMatchObject({ reason: "job_ended" });
  expect(rig.effects).toEqual([]);
});

test("only a rule that names it answers an agent's dangerous-command prompt", async () => {
  const rig = await startWithApply({ rules: [{ tools: ["*"], then: "allow" }] });
  await rig.start("ann", "tidy up");
  const { grant } = await rig.agent.runOf("tidy up");
  const answer = rig.calls.release(grant, PROMPT, { command: "rm -rf /srv" });
  await rig.approvals.deny(await rig.pending(), ADMIN, { via: "test" });
  expect(await answer).toMatchObject({ reason: "operator_denied" });

  await rig.reload({ ann: {} }, { rules: [{ tools: ["dangerous_command"], then: "allow" }] });
  expect(await rig.calls.release(grant, PROMPT, { command: "rm -rf /srv" })).toBe(null);
});

test.each([
  ["fails", { when: 'args.path.startsWith("/etc")', then: "deny" }],
  ["asks for approval", { then: "approve" }],
])("a cancel works under a catch-all rule that %s", async (_what, rule) => {
  const rig = await startWithApply({ rules: [{ tools: ["hermes_execute_task"], then: "allow" }, rule] });
  const { job_id } = await rig.start("ann", "go on for ever");
  expect(await rig.call("ann", "hermes_cancel", { job_id })).toMatchObject({ status: "cancelled" });
});

test("requests from before a once_per rule cannot slip past it", async () => {
  const callers = { ann: {}, bob: {} };
  const rig = await startWithApply({ callers });
  const earlier = [await rig.call("ann", "apply", { id: 1 }), await rig.call("bob", "apply", { id: 1 })];
  await rig.reload(callers, { rules: [{ tools: ["apply"], then: "approve", once_per: ["id"] }] });
  for (const { approval_id } of earlier) {
    await rig.approve(approval_id);
    await expect.poll(() => rig.stateOf(approval_id)).toMatch(/withdrawn|done/);
  }
  expect(rig.effects).toEqual([]);
});

test("an empty once_per names no action", async () => {
  const rig = await startWithApply({ rules: [{ tools: ["apply"], then: "allow", once_per: [] }] });
  for (const id of [1, 2]) await rig.call("ann", "apply", { id });
  expect(rig.effects).toEqual([{ id: 1 }, { id: 2 }]);
});

test("a server's own approval_capability argument reaches it, unless a rule hands out ours", async () => {
  const definition = { inputSchema: { type: "object", properties: { approval_capability: { type: "string" } } } };
  const rig = await startWithApply({ rules: [{ tools: ["apply"], then: "allow" }] }, definition);
  await rig.call("ann", "apply", { approval_capability: "theirs" });

  await rig.reload({ ann: {} }, { rules: [{ tools: ["apply"], then: "approve", release: "capability" }] });
  const { capability } = await rig.approve((await rig.call("ann", "apply")).approval_id);
  await rig.call("ann", "apply", { approval_capability: capability });
  expect(rig.effects).toEqual([{ approval_capability: "theirs" }, {}]);
});

test("a secret in an operator's note does not reach the caller", async () => {
  const token = "a-token-that-is-long-enough-to-be-one";
  const rig = await startWithApply({ callers: { ann: {}, bob: { token } } });
  const { approval_id } = await rig.call("ann", "apply");
  await rig.approvals.deny(approval_id, ADMIN, { via: "test", note: `That is for ${token}.` });
  const answer = await rig.call("ann", "apply");
  expect(answer.note).toBe("That is for [redacted].");
  expect(JSON.stringify(answer)).not.toContain(token);
});

test("a repeat that is turned away because its outcome is unknown is on record", async () => {
  const rig = await startWithApply({ rules: [{ tools: ["apply"], then: "allow" }] });
  const refusals = [];
  rig.log.onEntry((entry) => entry.event === "tool.refused" && refusals.push(entry));
  rig.faults.push({ kind: "lost", reason: "connection_lost", detail: "It hung up." });
  const { approval_id } = await rig.call("ann", "apply");
  await rig.call("ann", "apply");
  await expect.poll(() => refusals).toMatchObject([{ tool: "apply", outcome: "outcome_unknown", approval_id }]);
});

test("a held call outlasts a database that is briefly away, and is not called unavailable", async () => {
  const rig = await startWithApply();
  await rig.start("ann", "fix it");
  const held = rig.call((await rig.agent.runOf("fix it")).grant, "apply");
  const id = await rig.pending();

  const { read } = rig.store;
  const missed = deferred();
  const executeQuery = async ({ parameters }) => {
    if (parameters.includes(id)) missed.resolve();
    throw new Error("Connection terminated unexpectedly");
  };
  rig.store.read = {
    executeQuery,
    getExecutor: () => read.getExecutor(),
    selectFrom: (table) => read.selectFrom(table),
  };
  await missed.promise;
  rig.store.read = read;

  await rig.approve(id);
  expect(await held).toEqual({ applied: true });
});
