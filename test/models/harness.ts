// The path of a model call in the test's own process, against scripted backends.
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { createBudget } from "../../src/budget/create-budget.ts";
import { toNanos } from "../../src/core/money.ts";
import { MODEL_APIS } from "../../src/models/apis/index.ts";
import { createModels } from "../../src/models/create-models.ts";
import { testContext } from "../support/context.ts";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";

export async function openModels(settings, options = {}) {
  const context = await testContext({ callers: { phone: { models: ["*"] } }, ...settings }, options);
  const budget = createBudget(context);
  const models = createModels({ ...context, budget, policy: { admit: () => undefined } });
  await models.start();
  cleanUp(() => models.stop());
  const called = async () => (await context.entries()).filter(({ event }) => event === "model.called");
  const contents = async () =>
    (await context.store.read.selectFrom("audit_content").select("body").orderBy("seq").execute()).map(({ body }) =>
      JSON.parse(body),
    );
  const reservations = () => context.store.read.selectFrom("budget_reservations").selectAll().execute();
  const ask = (grant, fields = {}) =>
    models.call(grant, "default", { api: MODEL_APIS.chat, body: { messages: [user("Hello")], ...fields } });
  return { ...context, budget, models, called, contents, reservations, ask };
}

export const user = (content) => ({ role: "user", content });

export const callerGrant = ({ caller = "phone", actor = "", signal = new AbortController().signal } = {}) => ({
  owner: { caller, actor },
  agent: null,
  job: null,
  signal,
});

export const jobGrant = ({ usd = 1, steps = 90, ...rest } = {}) => ({
  ...callerGrant(rest),
  agent: "hermes",
  job: { id: randomBytes(16).toString("hex"), maxCost: toNanos(usd), maxSteps: steps },
});

export async function drain(reply) {
  const chunks = [];
  for await (const chunk of reply.chunks) chunks.push(chunk);
  const text = chunks.map((chunk) => chunk.choices[0]?.delta.content ?? "").join("");
  return {
    chunks,
    text,
    finish: chunks.findLast((chunk) => chunk.choices[0]?.finish_reason)?.choices[0].finish_reason,
  };
}

/** A backend that writes whatever bytes `answer` does. */
export async function rawBackend(answer, fields = {}) {
  const url = await listenOnLoopback(
    createServer((request, response) => request.resume().on("end", () => answer(response, request))),
  );
  return { url: `${url}/v1`, model: "raw", price: { input: 1, output: 10 }, ...fields };
}

export const events = (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
