import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { sendReply } from "../../src/http/models/model-call.ts";
import { deferred } from "../../src/lib/async/promises.ts";
import { MODEL_APIS } from "../../src/models/apis/index.ts";
import { manualClock } from "../support/context.ts";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { delta, user } from "./harness.ts";

let gateway;
let model;

beforeAll(async () => {
  model = await startScriptedModel(({ task }) =>
    task === "hang" ? { text: "Begun", end: "hang" } : { text: ["Hel", "lo"] },
  );
  const pages = await startUpstream({ search: readTool(() => "found") });
  gateway = await startGateway({
    models: { ...model.models(), dear: { backends: [model.backend()] } },
    servers: { pages: { ...pages.entry, price: { search: 0.005 } } },
    callers: {
      app: { models: ["default"] },
      none: { tools: ["*"] },
      hasty: { models: ["*"], limits: { calls_per_minute: 1 } },
      family: { models: ["*"], actors: ["*"], limits: { actor_day_usd: 0.0002 } },
      counted: { models: ["*"], tools: ["pages_*"] },
      doomed: { models: ["*"], limits: { day_usd: 0.1 } },
    },
  });
});

const v1 = (caller, path, { headers = {}, ...init } = {}) =>
  fetch(`${gateway.agentUrl}/v1${path}`, {
    headers: { authorization: `Bearer ${tokenOf(caller)}`, ...headers },
    ...init,
  });
const chat = (caller, fields = {}, init = {}) =>
  v1(caller, "/chat/completions", {
    method: "POST",
    body: JSON.stringify({ model: "default", messages: [user("Hi")], ...fields }),
    ...init,
  });
const errorOf = async (response) => [response.status, (await response.json()).error.code];

test("a caller gets a completion, whole or streamed, and its token goes no further", async () => {
  expect((await (await chat("app")).json()).choices[0].message.content).toBe("Hello");
  const streamed = await chat("app", { stream: true });
  expect(streamed.headers.get("content-type")).toBe("text/event-stream");
  expect(await streamed.text()).toMatch(/"Hel".*\n\n.*"lo"[\s\S]*data: \[DONE\]\n\n$/);
  expect(await gateway.entries({ event: "model.called", caller: "app" })).toMatchObject(
    Array(2).fill({ cost_usd: 0.0002 }),
  );
  expect(JSON.stringify(model.requests.map(({ headers }) => headers))).not.toContain(tokenOf("app"));
});

test("a model outside a caller's list is not listed, and is answered like one that does not exist", async () => {
  expect((await (await v1("app", "/models")).json()).data.map(({ id }) => id)).toEqual(["default"]);
  expect([(await v1("app", "/models/default")).status, (await v1("app", "/models/dear")).status]).toEqual([200, 404]);
  const answers = [await chat("app", { model: "dear" }), await chat("app", { model: "nothing" }), await chat("none")];
  expect(answers.map(({ status }) => status)).toEqual([404, 404, 404]);
  expect(new Set(await Promise.all(answers.map((answer) => answer.text()))).size).toBe(1);
});

test("strangers and operators get 401, bad requests 400, and the public listener has no /v1", async () => {
  expect([(await chat("stranger")).status, (await chat("admin")).status]).toEqual([401, 401]);
  for (const body of ["{", "[]", "{}", '{"model":"default","model":"dear"}'])
    expect((await chat("app", {}, { body })).status).toBe(400);
  expect(
    (await fetch(`${gateway.url}/v1/models`, { headers: { authorization: `Bearer ${tokenOf("app")}` } })).status,
  ).toBe(404);
});

test("too many calls get 429, and an actor's spent budget 403", async () => {
  await (await chat("hasty")).text();
  for (let call = 0; call < 3; call++) expect(await errorOf(await chat("hasty"))).toEqual([429, "rate_limit"]);
  expect(await gateway.entries({ event: "model.refused", caller: "hasty" })).toHaveLength(1);
  const as = (actor) => chat("family", {}, { headers: { "x-agentkeys-actor": actor } });
  expect((await as("kim")).status).toBe(200);
  expect(await errorOf(await as("kim"))).toEqual([403, "cost_limit"]);
  expect((await as("lee")).status).toBe(200);
});

test("when the client leaves, the backend's connection closes and what had arrived is charged", async () => {
  const leave = new AbortController();
  await chat("app", { stream: true, messages: [user("hang")] }, { signal: leave.signal });
  leave.abort();
  await expect.poll(() => model.requests.at(-1).closed.aborted).toBe(true);
  await expect
    .poll(() => gateway.entries({ outcome: "cancelled", caller: "app" }))
    .toMatchObject([{ estimated: true }]);
});

test("/api/spend sums each day by caller, and by model or tool", async () => {
  for (const name of ["default", "default", "dear"]) await (await chat("counted", { model: name })).text();
  await gateway.call("counted", "pages_search");
  const sums = {};
  // Summed over days, in case midnight falls within this test.
  for (const { model: name, tool, calls, cost_usd } of (await gateway.api("GET", "/spend?caller=counted")).body)
    sums[name ?? tool] = [calls + (sums[name ?? tool]?.[0] ?? 0), cost_usd + (sums[name ?? tool]?.[1] ?? 0)];
  expect(sums).toEqual({ default: [2, 0.0004], dear: [1, 0.0002], pages_search: [1, 0.005] });
  expect((await gateway.api("GET", "/spend?to=2020-01-01")).body).toEqual([]);
  expect((await gateway.api("GET", "/spend?days=none")).status).toBe(400);
});

test("a call that dies with the gateway is charged by estimate, and does not hold its caller's money", async () => {
  const cut = await chat("doomed", { stream: true, messages: [user("hang")] });
  cut.text().catch(() => {});
  await gateway.restart("SIGKILL");
  expect((await chat("doomed")).status).toBe(200);
  expect(await gateway.entries({ event: "model.called", caller: "doomed" })).toMatchObject([
    { outcome: "interrupted", estimated: true },
    { outcome: "ok" },
  ]);
});

async function replying(reply) {
  const [clock, arrived] = [manualClock(), deferred()];
  const server = createServer((_request, response) => {
    void sendReply(response, reply, { api: MODEL_APIS.chat, stream: true, clock });
    arrived.resolve(response);
  });
  const answer = fetch(await listenOnLoopback(server));
  return { clock, answer, response: await arrived.promise };
}

test("a stream that has to wait gets empty deltas, and a late refusal as an event", async () => {
  const reply = deferred();
  const { clock, answer } = await replying(reply.promise);
  for (let round = 0; round < 2; round++) clock.advance(15_000);
  reply.resolve({ kind: "refused", reason: "cost_limit", message: "Spent." });
  const events = (await (await answer).text()).match(/\{.*/g).map((event) => JSON.parse(event));
  expect(events).toMatchObject([delta({}), delta({}), { error: { code: "cost_limit" } }]);
});

test("a client that does not read holds the stream back, and its leaving ends it", async () => {
  const stream = { made: 0, ended: false };
  async function* chunks() {
    try {
      for (; stream.made < 2000; stream.made++) yield delta({ content: "x".repeat(100_000) });
    } finally {
      stream.ended = true;
    }
  }
  const { answer, response } = await replying({ kind: "stream", chunks: chunks() });
  await (await answer).body.cancel();
  await expect.poll(() => stream.ended && response.destroyed).toBe(true);
  expect(stream.made).toBeLessThan(2000);
});
