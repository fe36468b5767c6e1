// Two replicas on a real PostgreSQL, each with a real Hermes, under load. One is killed, and the database crashes.
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { verifyLogOf } from "../audit/sample.ts";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { managedHermes } from "../support/hermes.ts";
import { onDatabase, startPostgres } from "../support/postgres.ts";
import { cleanUp } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";

/** Of a toll, and of a model call: ten output tokens at $100 a million. */
const PRICE_USD = 0.001;
const PURCHASES_AFFORDED = 25;
const PATIENT = { timeout: 240_000, interval: 200 };

async function startCluster(rounds) {
  const postgres = await startPostgres();
  cleanUp(postgres.remove);
  const slowly = () => setTimeout(30, "done");
  const bank = await startUpstream({ pay: slowly, toll: slowly });
  const model = await startScriptedModel();
  const often = { calls_per_minute: 1_000_000 };
  // A purse for each round, so that each round's faults strike a budget that is nearly spent.
  const spender = {
    tools: ["bank_toll"],
    models: ["default"],
    limits: { ...often, day_usd: PURCHASES_AFFORDED * PRICE_USD },
  };
  const settings = {
    ...onDatabase(postgres.url),
    models: model.models({ price: { input: 0, output: 100 } }),
    agents: { hermes: await managedHermes({ lanes: 1 }) },
    servers: { bank: { ...bank.entry, price: { toll: PRICE_USD } } },
    callers: {
      app: { tools: ["hermes_*", "bank_pay"], limits: { ...often, jobs_at_once: 2, job_usd: 100 } },
      ...Object.fromEntries(Array.from({ length: rounds }, (_, round) => [`spender${round}`, spender])),
    },
    rules: [
      { tools: ["bank_pay"], then: "allow", once_per: ["invoice"] },
      { tools: ["bank_toll"], then: "allow" },
    ],
  };
  return { postgres, bank, model, replicas: await Promise.all([1, 2].map(() => startGateway(settings))) };
}

/** Clients that take the replicas in turn, and try the other when one gives no answer. */
function startLoad({ replicas, bank }, round) {
  const spender = `spender${round}`;
  const load = { paid: [], modelAnswers: 0, overBudget: 0, mayBuy: PURCHASES_AFFORDED - 5 };
  let [going, number] = [true, 0];
  load.bought = () => load.modelAnswers + bank.callsOf("toll").filter(({ args }) => args.round === round).length;

  async function pay(replica, invoice) {
    if ((await replica.call("app", "bank_pay", { invoice })).text === "done") load.paid.push(invoice);
  }
  async function payToll(replica, id) {
    if ((await replica.call(spender, "bank_toll", { round, id })).json?.status === "limit_reached") load.overBudget++;
  }
  async function askModel(replica) {
    const response = await fetch(`${replica.agentUrl}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${tokenOf(spender)}`, "content-type": "application/json" },
      body: JSON.stringify({ model: "default", max_tokens: 10, messages: [{ role: "user", content: "Buy." }] }),
    });
    if ((await response.json()).choices) load.modelAnswers++;
  }

  const clients = [pay, pay, pay, pay, payToll, payToll, askModel, askModel].map(async (act) => {
    for (; going; await setTimeout(20)) {
      if (act !== pay && load.bought() >= load.mayBuy) continue;
      const [id, first] = [`${round}-${number}`, number++ % 2];
      await act(replicas[first], id)
        .catch(() => act(replicas[1 - first], id))
        .catch(() => {});
    }
  });
  load.stop = () => {
    going = false;
    return Promise.all(clients);
  };
  cleanUp(load.stop);
  return load;
}

/** With one lane on each replica, two jobs that are both thinking are one on each. They think until `finish`. */
async function occupyBothReplicas({ replicas, model }, round) {
  const [finished, thinking] = [deferred(), new Set()];
  model.script = ({ task }) => (task.includes("Think") ? thinking.add(task) && finished.promise : "Bought.");
  const ids = [];
  for (const task of [`Think about ${round}.`, `Think about ${round} again.`])
    ids.push((await replicas[0].api("POST", "/jobs", { caller: "app", task })).body.id);
  await expect.poll(() => thinking.size, PATIENT).toBe(2);
  return { ids, finish: () => finished.resolve("Thought it through.") };
}

async function oneRound(cluster, round, { victim, killFirst, pauseMs }) {
  const { postgres, replicas } = cluster;
  const survivor = replicas[1 - victim];
  const jobs = await occupyBothReplicas(cluster, round);
  const load = startLoad(cluster, round);
  await expect.poll(load.bought, PATIENT).toBeGreaterThanOrEqual(load.mayBuy);

  load.mayBuy = Infinity;
  const faults = [() => replicas[victim].stop("SIGKILL"), () => postgres.crash().then(postgres.start)];
  for (const fault of killFirst ? faults : faults.toReversed()) await setTimeout(pauseMs).then(fault);
  const [paidBefore, refusedBefore] = [load.paid.length, load.overBudget];
  await expect.poll(() => load.paid.length > paidBefore + 10 && load.overBudget > refusedBefore, PATIENT).toBe(true);
  await load.stop();

  const states = async () => {
    const views = await Promise.all(jobs.ids.map(async (id) => (await survivor.api("GET", `/jobs/${id}`)).body));
    return views.map(({ state, reason }) => reason ?? state).sort();
  };
  await expect.poll(states, PATIENT).toEqual(["interrupted", "running"]);
  jobs.finish();
  await expect.poll(states, PATIENT).toEqual(["completed", "interrupted"]);
  await expect
    .poll(async () => (await survivor.api("GET", "/approvals?state=dispatching")).body.items, PATIENT)
    .toEqual([]);

  const spend = (await survivor.api("GET", `/spend?caller=spender${round}`)).body;
  // The purse is a UTC day's, and a run can cross midnight.
  const afforded = PURCHASES_AFFORDED * new Set(spend.map(({ day }) => day)).size;
  expect(load.bought()).toBeLessThanOrEqual(afforded);
  expect(spend.reduce((sum, { cost_usd }) => sum + cost_usd, 0)).toBeLessThanOrEqual(afforded * PRICE_USD + 1e-12);
  return load.paid;
}

export async function surviveFaults({ rounds, seed }) {
  const cluster = await startCluster(rounds);
  const { bank, replicas } = cluster;
  const chance = fc.record({ victim: fc.nat(1), killFirst: fc.boolean(), pauseMs: fc.nat(100) });
  const plans = fc.sample(fc.noBias(chance), { seed, numRuns: rounds });
  const paid = [];

  for (const [round, plan] of plans.entries()) {
    if (round > 0) await replicas[plans[round - 1].victim].start();
    paid.push(...(await oneRound(cluster, round, plan)));
  }

  const survivor = replicas[1 - plans.at(-1).victim];
  const invoices = bank.callsOf("pay").map(({ args }) => args.invoice);
  const keys = bank.calls.map(({ key }) => key);
  const intents = new Set((await survivor.entries({ event: "tool.dispatched" })).map(({ approval_id }) => approval_id));
  expect([new Set(invoices).size, new Set(keys).size]).toEqual([invoices.length, keys.length]);
  expect(paid.filter((invoice) => !invoices.includes(invoice))).toEqual([]);
  expect(keys.filter((key) => !intents.has(key))).toEqual([]);
  expect(await verifyLogOf(survivor)).toMatchObject({ kind: "export", unsigned: 0 });
  return { writes: keys.length, unknown: (await survivor.entries({ event: "write.unknown" })).length };
}
