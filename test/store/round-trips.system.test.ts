// On PostgreSQL, 32 calls at once must not take 32 times the round trips of one.
import { connect, createServer } from "node:net";
import { beforeAll, expect, test } from "vitest";
import { createBudget } from "../../src/budget/create-budget.ts";
import { createCalls } from "../../src/calls/create-calls.ts";
import { acceptJob } from "../../src/jobs/accept-job.ts";
import { endJob } from "../../src/jobs/end-job.ts";
import { Abortable } from "../../src/lib/async/index.ts";
import { createPolicy } from "../../src/policy/policy.ts";
import { createApprovals } from "../../src/writes/approvals.ts";
import { ADMIN, startRig } from "../jobs/rig.ts";
import { testContext } from "../support/context.ts";
import { onDatabase, startPostgres } from "../support/postgres.ts";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";

const AT_ONCE = 32;
const grant = { owner: { caller: "me", actor: "" }, agent: null, job: null, signal: new Abortable() };
const hasty = { ...grant, owner: { caller: "hasty", actor: "" } };
const sent = [];
let trips = 0;
let context;
let budget;
let calls;
let relayed;

/** Counts each time that the writer speaks again after it has had an answer. Answers are held, so that a burst is one. */
async function countingRelay(port) {
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    let [isWriter, wasAnswered] = [false, true];
    near.on("data", (bytes) => {
      isWriter ||= bytes.includes("idle_in_transaction_session_timeout");
      if (isWriter && wasAnswered) trips++;
      wasAnswered = false;
      far.write(bytes);
    });
    far.on("data", (bytes) => setTimeout(() => (wasAnswered = near.write(bytes) || true), 5));
    for (const socket of [near, far]) socket.on("error", () => {}).on("close", () => [near.end(), far.end()]);
  });
  return new URL(await listenOnLoopback(server)).port;
}

const toolOf = (name, effect, price) => ({
  ...{ name, effect, price, definition: {}, server: "s", address: "s" },
  run: async ({ args }) => sent.push(args) && { kind: "answered", result: { content: [] } },
});

beforeAll(async () => {
  const postgres = await startPostgres();
  cleanUp(postgres.remove);
  const port = await countingRelay(postgres.port);
  relayed = async (name) => onDatabase((await postgres.database(name)).replace(postgres.port, port));
  context = await testContext({
    ...(await relayed("calls")),
    operators: { admin: { role: "admin" } },
    callers: {
      me: { token: "t".repeat(32), tools: ["*"], limits: { day_usd: 100, calls_per_minute: 10_000 } },
      hasty: { token: "h".repeat(32), tools: ["*"], limits: { wait_seconds: 0, calls_per_minute: 10_000 } },
    },
    rules: [
      { tools: ["allowed", "priced"], then: "allow" },
      { tools: ["once"], then: "allow", once_per: ["action"] },
    ],
  });
  budget = createBudget(context);
  const tools = [
    toolOf("read", "read"),
    toolOf("allowed", "write"),
    toolOf("priced", "write", 1e7),
    ...["held", "once", "covered"].map((name) => toolOf(name, "write")),
  ];
  calls = createCalls({ ...context, policy: await createPolicy(context), budget, sources: [{ tools: () => tools }] });
});

async function tripsOf(one) {
  trips = sent.length = 0;
  const answers = await Promise.all(Array.from({ length: AT_ONCE }, (_, number) => one(number)));
  return { answers, took: trips };
}

// A commit is two round trips, and one more each time that its changes guess wrong. A busy machine may split a burst.
test.each([
  ["read", 2, AT_ONCE],
  ["allowed", 4, AT_ONCE],
  ["priced", 5, AT_ONCE],
  ["held", 2, 0],
])("32 calls of the tool %s take about %i round trips", async (name, expected, sends) => {
  const { took } = await tripsOf((number) => calls.call(grant, { name, args: { number } }));
  expect(sent).toHaveLength(sends);
  expect(took).toBeOneOf([expected, expected + 1, expected + 2]);
});

test("replicas that take turns need no more round trips than one alone", async () => {
  const database = await relayed("turns");
  const replicas = [await testContext(database), await testContext(database)];
  async function takeTurns() {
    for (let turn = 0; turn < 10; turn++) await replicas[turn % 2].log.record({ event: "test.changed" });
  }
  await takeTurns();
  trips = 0;
  await takeTurns();
  expect(trips).toBe(20);
});

test("32 model calls are reserved and settled in a few", async () => {
  const amount = () => ({ cost: 1e6, tokens: 10 });
  const quote = {
    model: "m",
    backend: "b",
    inputTokens: 5,
    outputTokens: 5,
    leastOutputTokens: 1,
    likely: amount,
    worst: amount,
  };
  const bill = {
    cost: 1e6,
    inputTokens: 5,
    outputTokens: 5,
    cachedTokens: 0,
    saved: 0,
    estimated: false,
    isStep: true,
  };
  const { answers, took } = await tripsOf(async () => {
    const reservation = await budget.reserve(grant, quote);
    return context.log.commit((tx) => reservation.settle(tx, bill));
  });
  expect(answers).toEqual(Array(AT_ONCE).fill({ passed: undefined }));
  expect(took).toBeOneOf([5, 6, 7]);
});

// These crowds have only a bound, which a round trip for each change would pass.
test.each([
  ["the same call", "allowed", () => ({ same: true })],
  ["one action", "once", (number) => ({ action: 1, number })],
])("32 writes of %s do not collide one by one", async (_, name, argsOf) => {
  const { took } = await tripsOf((number) => calls.call(hasty, { name, args: argsOf(number) }));
  await expect.poll(() => sent).toHaveLength(1);
  expect(took).toBeLessThan(AT_ONCE);
});

test("an allowance approves 32 requests in a few, and then covers 32 writes in a few", async () => {
  const write = (text) => calls.call(hasty, { name: "covered", args: { text } });
  const { answers } = await tripsOf((number) => write(`before ${number}`));
  const approvals = createApprovals(context);

  trips = 0;
  const { approval_id } = answers[0].refusal.toJSON();
  const { allowance } = await approvals.approve(approval_id, ADMIN, { via: "api", allow: { span: "1h" } });
  expect(allowance.uses).toBe(AT_ONCE - 1);
  expect(trips).toBeLessThan(AT_ONCE);

  const { took } = await tripsOf((number) => write(`after ${number}`));
  await expect.poll(() => sent).toHaveLength(AT_ONCE);
  expect(took).toBeLessThan(AT_ONCE);
  expect(await approvals.allowances({ id: allowance.id })).toMatchObject([{ uses: 2 * AT_ONCE - 1 }]);
});

test("32 jobs are accepted in a few, up to the limit and in order, and are ended in a few", async () => {
  const rig = await startRig({ ...(await relayed("jobs")), limits: { open_jobs: AT_ONCE - 1 } });
  rig.agent.setHealth("starting");
  const request = { agent: "hermes", owner: { caller: "ann", actor: "" } };

  const accepted = await tripsOf((number) => acceptJob(rig, { ...request, task: `${number}` }, {}).catch((no) => no));
  expect(accepted.answers.pop().reason).toBe("open_jobs");
  expect(accepted.answers.map(({ number }) => number)).toEqual(accepted.answers.map((_, index) => index + 1));
  expect(accepted.took).toBeLessThan(AT_ONCE / 2);

  const ended = await tripsOf((number) => {
    const { id } = accepted.answers.at(number % accepted.answers.length);
    return rig.log.commit((tx) => endJob(rig, tx, id, { state: "cancelled" }));
  });
  expect((await rig.entries()).filter(({ event }) => event === "job.ended")).toHaveLength(AT_ONCE - 1);
  expect(ended.took).toBeLessThan(AT_ONCE / 2);
});

test("a freeze goes ahead of the writes that wait, and none of them is sent", async () => {
  const waiting = [];
  const { commit } = context.log;
  context.log.commit = (change) => waiting[waiting.push(commit.call(context.log, change)) - 1];
  const writing = tripsOf((number) => calls.call(grant, { name: "allowed", args: { number, late: true } }));
  // No commit begins before the event loop turns.
  while (waiting.length < AT_ONCE) await Promise.resolve();

  await createApprovals(context).freeze({ name: "oncall" });

  expect((await writing).answers.map(({ refusal }) => refusal.reason)).toEqual(Array(AT_ONCE).fill("frozen"));
  expect(sent).toEqual([]);
});
