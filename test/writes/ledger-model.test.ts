import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createBudget } from "../../src/budget/create-budget.ts";
import { createCalls } from "../../src/calls/create-calls.ts";
import { createPolicy } from "../../src/policy/policy.ts";
import { createApprovals } from "../../src/writes/approvals.ts";
import { manualClock, testContext } from "../support/context.ts";
import { scratchFolder } from "../support/scratch.ts";

const TOOLS = ["keyed_ask", "plain_ask", "keyed_allowed", "plain_allowed", "keyed_once", "plain_once"];
const SETTINGS = {
  callers: { a: { tools: ["*"], limits: { wait_seconds: 0 } }, b: { tools: ["*"], limits: { wait_seconds: 0 } } },
  rules: [
    { tools: ["*_allowed"], then: "allow" },
    { tools: ["*_once"], then: "approve", once_per: ["n"] },
  ],
  approvals: { decide_seconds: 1000, use_seconds: 500 },
};
const OPERATOR = { name: "oncall", role: "admin" };

const which = fc.nat(20);
const step = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      do: fc.constant("request"),
      caller: fc.constantFrom("a", "b"),
      tool: fc.constantFrom(...TOOLS),
      n: fc.nat(1),
      inJob: fc.boolean(),
    }),
  },
  { weight: 5, arbitrary: fc.record({ do: fc.constant("approve"), which }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constantFrom("repeat", "repeat", "deny", "settle"), which }) },
  {
    weight: 4,
    arbitrary: fc.record({
      do: fc.constant("fault"),
      fault: fc.constantFrom("lost", "lost_unsent", "error", "down", "hang"),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constant("wait"), seconds: fc.constantFrom(1, 5, 5, 600, 1100) }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constantFrom("cancel", "freeze", "unfreeze", "unfreeze", "crash") }) },
);

/** The ledger and its path on a real database, beside a model of who allowed what and of what the servers did. */
async function startWorld() {
  const clock = manualClock();
  const folder = scratchFolder();
  const world = { faults: [], asked: [], sends: [], effects: [], approved: new Set(), refused: new Set(), jobs: 0 };
  let life;
  let job;

  const newJob = () => {
    const terms = {
      id: String(world.jobs++),
      tools: ["*"],
      narrowedTo: null,
      memory: [],
      maxCost: null,
      maxSteps: null,
      deadline: 2 ** 50,
    };
    job = { terms, ended: new AbortController() };
  };

  const tools = TOOLS.map((name) => ({
    name,
    definition: {},
    server: "s",
    address: "s",
    effect: "write",
    honoursKey: name.startsWith("keyed"),
    async run({ args, idempotencyKey: key }) {
      const fault = world.faults.shift();
      if (fault === "down") return { kind: "not_sent", reason: "server_down", detail: "" };
      world.sends.push({ key, name, fault, authorised: name.endsWith("allowed") || world.approved.has(key) });
      const repeated = name.startsWith("keyed") && world.effects.some((effect) => effect.key === key);
      if (fault !== "lost_unsent" && !repeated) world.effects.push({ key, action: `${name} ${args.n}` });
      if (fault === "hang") return new Promise(() => {});
      if (fault?.startsWith("lost")) return { kind: "lost", reason: "connection_lost", detail: "" };
      return { kind: "answered", result: { content: [], isError: fault === "error" } };
    },
  }));

  async function boot() {
    // A crash takes its process's timers along.
    const alive = { is: true };
    const ownClock = { ...clock, after: (ms, action) => clock.after(ms, () => alive.is && action()) };
    const context = await testContext(SETTINGS, { folder, clock: ownClock });
    const parts = { ...context, policy: await createPolicy(context), budget: createBudget(context) };
    life = {
      ...parts,
      alive,
      approvals: createApprovals(context),
      calls: createCalls({ ...parts, sources: [{ tools: () => tools }] }),
    };
    await life.calls.start();
  }

  async function quiet() {
    for (let round = 0; round < 4; round++) await life.log.commit(async () => {}).then(() => setImmediate());
  }

  const writes = (states) =>
    life.approvals
      .list({ states, limit: 1000 })
      .then((list) => list.sort((one, other) => one.createdAt - other.createdAt));
  const pick = (list, index) => list[index % list.length];

  function request({ caller, tool, n, inJob }) {
    const lane = inJob
      ? { agent: "hermes", job: job.terms, signal: job.ended.signal }
      : { agent: null, job: null, signal: new AbortController().signal };
    life.calls
      .call({ owner: { caller, actor: "" }, ...lane }, { name: tool, args: { n } })
      .then((answer) => answer.onDelivered?.());
  }

  async function decide(verb, index) {
    const pending = await writes(["pending"]);
    // Mostly a pending one, and now and then any, which must then be refused.
    const write = pick(index % 4 === 0 || pending.length === 0 ? await writes() : pending, index);
    if (!write) return;
    const open =
      write.needsApproval &&
      !world.approved.has(write.id) &&
      !world.refused.has(write.id) &&
      clock.now() < write.createdAt + 1_000_000;
    if (open) (verb === "approve" ? world.approved : world.refused).add(write.id);
    const decided = await life.approvals[verb](write.id, OPERATOR, { via: "test" }).then(
      () => true,
      (error) => (error.code === "conflict" ? false : Promise.reject(error)),
    );
    expect(decided, `${verb} of a ${write.state} write`).toBe(open);
  }

  async function endJob() {
    const { terms, ended } = job;
    ended.abort();
    await life.log.commit((tx) => life.approvals.withdrawJob(tx, terms.id));
    for (const write of await writes())
      if (write.job?.id === terms.id && write.sends === 0 && write.state !== "dispatching") world.refused.add(write.id);
    newJob();
  }

  const STEPS = {
    request: (asked) => world.asked.push(asked) && request(asked),
    repeat: ({ which }) => world.asked.length > 0 && request(pick(world.asked, which)),
    approve: ({ which }) => decide("approve", which),
    deny: ({ which }) => decide("deny", which),
    fault: ({ fault }) => world.faults.push(fault),
    wait: ({ seconds }) => clock.advance(seconds * 1000),
    cancel: endJob,
    freeze: () => life.approvals.freeze(OPERATOR),
    unfreeze: () => life.approvals.unfreeze(OPERATOR),
    async settle({ which }) {
      const write = pick(await writes(["unknown"]), which);
      if (write)
        await life.approvals.settle(write.id, OPERATOR, {
          as: world.effects.some(({ key }) => key === write.id) ? "done" : "not-done",
        });
    },
    async crash() {
      life.alive.is = false;
      await life.close();
      await boot();
      await endJob();
    },
  };

  async function take(next) {
    clock.advance(1);
    await STEPS[next.do](next);
    await quiet();
  }

  newJob();
  await boot();
  return { world, take, writes, entries: () => life.entries(), close: () => life.close() };
}

test("under any mix of requests, decisions and faults, no write lacks authority, happens twice or is lost silently", {
  timeout: 400_000,
}, async () => {
  const reached = new Set();
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 60 }), async (steps) => {
      const { world, take, writes, entries, close } = await startWorld();
      for (const next of steps) await take(next);
      // Then the world calms down, and time runs out on whatever is left.
      world.faults.length = 0;
      for (const next of [{ do: "crash" }, { do: "unfreeze" }]) await take(next);
      await expect
        .poll(() => take({ do: "wait", seconds: 400 }).then(() => writes(["pending", "approved", "dispatching"])), {
          interval: 1,
        })
        .toEqual([]);

      expect(world.sends.filter(({ key, authorised }) => !authorised || world.refused.has(key))).toEqual([]);
      const log = await entries();
      let frozen = false;
      for (const { event } of log) {
        if (event.startsWith("gateway.")) frozen = event === "gateway.frozen";
        expect(frozen && event === "tool.dispatched").toBe(false);
      }

      const actions = world.effects.map(({ action }) => action).filter((action) => action.includes("once"));
      expect(new Set(actions).size).toBe(actions.length);
      const all = await writes();
      for (const write of all) {
        const effects = world.effects.filter(({ key }) => key === write.id).length;
        const allowed = { done: [1], unknown: [0, 1], failed: write.settledBy ? [0] : [0, 1] }[write.state] ?? [0];
        expect(allowed, `effects of a ${write.state} write`).toContain(effects);
        const wasLost = world.sends.some(({ key, fault }) => key === write.id && /lost|hang/.test(fault));
        if (wasLost && !write.settledBy) expect(["done", "unknown"]).toContain(write.state);
        const told = log.filter(({ approval_id }) => approval_id === write.id).map(({ event }) => event);
        expect(told.filter((event) => event === "tool.dispatched").length).toBeGreaterThanOrEqual(
          world.sends.filter(({ key }) => key === write.id).length,
        );
        expect(told).toContain(
          { done: "tool.called", failed: "tool.called", unknown: "write.unknown", denied: "approval.decided" }[
            write.state
          ] ?? "write.closed",
        );
        reached.add(write.state);
      }
      expect(world.sends.filter(({ key }) => !all.some(({ id }) => id === key))).toEqual([]);
      await close();
    }),
    { seed: 20261225, numRuns: 60 },
  );
  expect([...reached].sort()).toEqual(["denied", "done", "expired", "failed", "unknown", "withdrawn"]);
});
