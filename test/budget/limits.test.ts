import fc from "fast-check";
import { expect, test } from "vitest";
import { toNanos } from "../../src/core/money.ts";
import { deferred } from "../../src/lib/async/promises.ts";
import { callerGrant, drain, jobGrant, openModels, user } from "../models/harness.ts";
import { manualClock, settingsFrom } from "../support/context.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

// A cent for every hundred output tokens, and free input, so that every sum below is exact.
const PRICE = { price: { input: 0, output: 100 } };
const spending = (usd) => ({ text: "Spent.", usage: { input: 10, output: Math.round(usd * 10_000) } });
const total = (entries) => entries.reduce((sum, { cost_usd }) => sum + toNanos(cost_usd), 0);
const limited = (limits) => ({ callers: { phone: { models: ["*"], limits }, laptop: { models: ["*"], limits } } });

test("ten calls at once that may cost $0.30 each stay within $1.00", async () => {
  const go = deferred();
  const model = await startScriptedModel(() => go.promise.then(() => spending(0.3)));
  const { ask, called, budget, store, reservations } = await openModels({ models: model.models(PRICE) });
  const grant = jobGrant({ usd: 1 });

  const replies = Promise.all(Array.from({ length: 10 }, () => ask(grant, { max_tokens: 3000 })));
  await expect.poll(() => model.requests.length).toBe(3);
  go.resolve();

  const refusals = (await replies).filter(({ kind }) => kind === "refused");
  expect(refusals.map(({ reason }) => reason)).toEqual(Array(6).fill("cost_limit"));
  expect(model.requests.map(({ body }) => body.max_tokens)).toEqual([3000, 3000, 3000, 1000]);
  expect(total(await called())).toBe(toNanos(1));
  expect(await budget.usage(store.read, grant.job.id)).toMatchObject({ cost: toNanos(1), steps: 4 });
  expect(await reservations()).toEqual([]);
});

test("a call that is only crowded out by reservations waits, and is then made in full", async () => {
  const model = await startScriptedModel(() => spending(0.001));
  const { ask } = await openModels({ models: model.models(PRICE) });
  const grant = jobGrant({ usd: 0.5 });
  const replies = await Promise.all(Array.from({ length: 8 }, () => ask(grant, { max_tokens: 3000 })));
  expect(replies.map(({ kind, clamped }) => [kind, clamped])).toEqual(Array(8).fill(["whole", false]));
});

test("a waiting call ends when its job does, and reaches no backend", async () => {
  const model = await startScriptedModel(() => ({ end: "hang" }));
  const { ask } = await openModels({ models: model.models(PRICE), ...limited({ day_usd: 0.3 }) });
  const [first, second] = [new AbortController(), new AbortController()];
  const holding = ask(jobGrant({ signal: first.signal }), { max_tokens: 3000 });
  await expect.poll(() => model.requests.length).toBe(1);
  const waiting = ask(jobGrant({ signal: second.signal }));
  second.abort();
  expect(await waiting).toMatchObject({ kind: "refused", reason: "stopped" });
  first.abort();
  await holding;
  expect(model.requests).toHaveLength(1);
});

test("65,536 output tokens with little money left are clamped, not refused", async () => {
  const model = await startScriptedModel(() => spending(5));
  const { ask, called } = await openModels({ models: model.models(PRICE) });
  const reply = await ask(jobGrant({ usd: 0.02 }), { max_tokens: 65_536, stream: true });
  expect(reply.clamped).toBe(true);
  expect((await drain(reply)).finish).toBe("length");
  expect(model.requests[0].body.max_tokens).toBe(200);
  expect(await called()).toMatchObject([{ cost_usd: 0.02, clamped: true, estimated: false }]);
});

test("each of n choices is paid for out of the same money", async () => {
  const model = await startScriptedModel();
  const { ask } = await openModels({ models: model.models(PRICE) });
  await ask(jobGrant({ usd: 0.02 }), { n: 4 });
  expect(model.requests[0].body).toMatchObject({ n: 4, max_tokens: 50 });
});

test("a refusal names the limit and its setting, and is on record", async () => {
  const model = await startScriptedModel();
  const { ask, entries } = await openModels({ models: model.models(), ...limited({ day_usd: 0.001 }) });
  const reply = await ask(callerGrant(), { messages: [user("long ".repeat(2000))] });
  expect(reply.reason).toBe("cost_limit");
  expect(reply.message).toMatch(/\$0\.001 is left of \$0\.001.*callers\.phone\.limits\.day_usd/);
  expect(await entries()).toMatchObject([
    { event: "model.refused", caller: "phone", outcome: "limit_reached", reason: "cost_limit" },
  ]);
  expect(model.requests).toEqual([]);
});

test("calls at once cannot pass the step limit, on a free model either", async () => {
  const model = await startScriptedModel();
  const { ask } = await openModels({ models: model.models({ price: "free" }) });
  const grant = jobGrant({ usd: 0, steps: 3 });
  const replies = await Promise.all(Array.from({ length: 7 }, () => ask(grant)));
  expect(replies.filter(({ reason }) => reason === "step_limit")).toHaveLength(4);
  expect(model.requests).toHaveLength(3);
});

test("day limits hold across jobs, apart for each actor and caller, and start afresh at UTC midnight", async () => {
  const clock = manualClock(Date.UTC(2030, 0, 1, 23, 59, 59));
  const model = await startScriptedModel(() => spending(0.1));
  const settings = { models: model.models(PRICE), ...limited({ day_usd: 0.3, actor_day_usd: 0.2 }) };
  const { ask } = await openModels(settings, { clock });
  const outcome = async (owner) => (await ask(jobGrant(owner), { max_tokens: 1000 })).message ?? "made";

  expect([await outcome({ actor: "a" }), await outcome({ actor: "a" })]).toEqual(["made", "made"]);
  expect(await outcome({ actor: "a" })).toContain("limits.actor_day_usd");
  expect(await outcome({ actor: "b" })).toBe("made");
  expect(await outcome({ actor: "c" })).toContain("limits.day_usd");
  expect(await outcome({ caller: "laptop", actor: "a" })).toBe("made");
  clock.advance(1000);
  expect(await outcome({ actor: "a" })).toBe("made");
});

test("a reload narrows a running job, and a new day limit counts what was spent before it", async () => {
  const model = await startScriptedModel(() => spending(0.1));
  const models = model.models(PRICE);
  const { ask, settings } = await openModels({ models });
  const grant = jobGrant({ usd: 1 });
  await ask(grant);
  await ask(callerGrant());
  settings.replace(settingsFrom({ models, ...limited({ job_usd: 0.1 }) }));
  expect((await ask(grant)).reason).toBe("cost_limit");
  settings.replace(settingsFrom({ models, ...limited({ day_usd: 0.2 }) }));
  expect((await ask(callerGrant())).reason).toBe("cost_limit");
});

test("a job learns that its input counts for more than was estimated, and stays under its cap", async () => {
  const model = await startScriptedModel(() => ({ text: "Again.", usage: { input: 30_000, output: 1 } }));
  const { ask, called } = await openModels({ models: model.models({ price: { input: 10, output: 0 } }) });
  const grant = jobGrant({ usd: 1 });
  for (let step = 0; step < 5; step++) await ask(grant, { messages: [user(`Step ${step}`)] });
  expect(total(await called())).toBe(toNanos(0.9));
});

test("a tool's price comes out of the same money, waits for reservations, and can be given back", async () => {
  const model = await startScriptedModel(() => ({ end: "hang" }));
  const { ask, budget, clock, log, store } = await openModels({ models: model.models(PRICE) });
  const stop = new AbortController();
  const grant = jobGrant({ usd: 0.1 });
  const charge = (usd) => log.commit((tx) => budget.charge(tx, grant, "pages_search", toNanos(usd)));

  expect(await charge(0.06)).toBe(true);
  await expect(charge(0.05)).rejects.toMatchObject({ status: "limit_reached", reason: "cost_limit" });
  const call = ask({ ...grant, signal: stop.signal });
  await expect.poll(() => model.requests[0]?.body.max_tokens).toBe(400);
  expect(await charge(0.04)).toBe(false);
  const givenUp = budget.chargeWhenFree({ ...grant, signal: stop.signal }, "pages_search", toNanos(0.04));
  const waiting = budget.chargeWhenFree(grant, "pages_search", toNanos(0.04));
  stop.abort();
  await call;
  expect([await givenUp, await waiting]).toEqual([false, true]);
  await log.commit((tx) => budget.refund(tx, grant, "pages_search", toNanos(0.06), clock.now()));
  expect((await budget.usage(store.read, grant.job.id)).cost).toBe(toNanos(0.04));
});

test("a charge from before midnight goes back to its job and its own day, and adds nothing to the new day's limit", async () => {
  const clock = manualClock(Date.UTC(2030, 0, 1, 23, 59, 59));
  const { budget, log, store } = await openModels(limited({ day_usd: 0.1 }), { clock });
  const [late, price, chargedAt] = [jobGrant(), toNanos(0.1), clock.now()];
  await budget.chargeWhenFree(late, "pages_search", price);
  clock.advance(1000);
  await budget.chargeWhenFree(jobGrant(), "pages_search", price);

  await log.commit((tx) => budget.refund(tx, late, "pages_search", price, chargedAt));

  expect((await budget.usage(store.read, late.job.id)).cost).toBe(0);
  await expect(budget.chargeWhenFree(jobGrant(), "pages_search", price)).rejects.toMatchObject({
    reason: "cost_limit",
  });
});

test("a call that is stopped while its money is being set aside is not sent, and costs no money and no step", async () => {
  const model = await startScriptedModel();
  const { ask, budget, store, reservations } = await openModels({
    models: model.models({ price: { input: 1, output: 1 } }),
  });
  const stop = new AbortController();
  const grant = jobGrant({ signal: stop.signal });
  const { reserve } = budget;
  budget.reserve = (...asked) => reserve(...asked).finally(() => stop.abort());

  expect(await ask(grant)).toMatchObject({ kind: "refused", reason: "stopped" });

  expect([model.requests, await reservations()]).toEqual([[], []]);
  expect(await budget.usage(store.read, grant.job.id)).toMatchObject({ cost: 0, steps: 0 });
});

test("a reservation stands while its process lives, and is settled by estimate once it has gone", async () => {
  const model = await startScriptedModel();
  const settings = { models: model.models(), ...limited({ day_usd: 1 }) };
  const doomed = await openModels(settings);
  const survivor = await openModels(settings, { folder: doomed.folder });
  const grant = jobGrant();
  const cost = (output) => ({ cost: 7000 + output, tokens: 7 + output });
  const quote = {
    model: "default",
    backend: "b",
    inputTokens: 7,
    outputTokens: 1e9,
    leastOutputTokens: 1,
    likely: cost,
    worst: cost,
  };
  await doomed.budget.reserve(grant, quote);

  await survivor.budget.recover();
  expect(await survivor.reservations()).toHaveLength(1);
  const waiting = survivor.ask(callerGrant());
  await doomed.models.stop();
  await doomed.close();
  await survivor.budget.recover();

  expect((await waiting).kind).toBe("whole");
  expect((await survivor.called())[0]).toMatchObject({
    job_id: grant.job.id,
    outcome: "interrupted",
    cost_usd: 0.000007,
    estimated: true,
  });
});

test("a job that is ended for a dead process pays for its open calls once, inside its trail", async () => {
  const { budget, log, store, entries } = await openModels({});
  const grant = jobGrant();
  const cost = (output) => ({ cost: 7000 + output, tokens: 7 + output });
  const quote = {
    model: "default",
    backend: "b",
    inputTokens: 7,
    outputTokens: 10,
    leastOutputTokens: 1,
    likely: cost,
    worst: cost,
  };
  const reservation = await budget.reserve(grant, quote);
  await log.commit(async (tx) => {
    await budget.abandon(tx, grant.job.id);
    tx.record({ event: "job.ended", job_id: grant.job.id });
  });
  expect(await log.commit((tx) => reservation.settle(tx, { cost: 7010, isStep: true }))).toBeUndefined();
  expect(await budget.usage(store.read, grant.job.id)).toMatchObject({ cost: 7000, steps: 1 });
  expect(await entries()).toMatchObject([{ outcome: "interrupted" }, { trail: { count: 1 } }]);
});

test("no mix of calls at once spends more than the cap", async () => {
  const model = await startScriptedModel(({ task }) => ({ text: "x", usage: { input: 5, output: Number(task) } }));
  const { ask, budget, store } = await openModels({ models: model.models({ price: { input: 0.7, output: 3.3 } }) });
  const call = fc.record({ asks: fc.integer({ min: 1, max: 9000 }), uses: fc.nat(9000), stream: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 50 }), fc.array(call, { maxLength: 8 }), async (mills, calls) => {
      const grant = jobGrant({ usd: mills / 1000 });
      await Promise.all(
        calls.map(async ({ asks, uses, stream }) => {
          const reply = await ask(grant, { messages: [user(String(uses))], max_tokens: asks, stream });
          if (reply.kind === "stream") await drain(reply);
        }),
      );
      expect((await budget.usage(store.read, grant.job.id)).cost).toBeLessThanOrEqual(grant.job.maxCost);
    }),
    { seed: 2, numRuns: 25 },
  );
});
