import { expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { manualClock, settingsFrom } from "../support/context.ts";
import { freePort } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { callerGrant, drain, events, jobGrant, openModels, rawBackend } from "./harness.ts";

const chain = (...backends) => ({ models: { default: { backends } } });
const textOf = (reply) => reply.body.choices[0].message.content;

test.each([401, 404, 429, 500, 503])(
  "a backend that answers %i is passed over, at no cost and no step",
  async (status) => {
    const first = await startScriptedModel(() => ({ fail: { status } }));
    const second = await startScriptedModel(() => "From the second.");
    const { ask, called, budget, store } = await openModels(chain(first.backend(), second.backend({ model: "other" })));
    const grant = jobGrant({ steps: 1 });
    expect(textOf(await ask(grant))).toBe("From the second.");
    expect(second.requests[0].body.model).toBe("other");
    expect(await called()).toMatchObject([
      { outcome: "unavailable", cost_usd: 0 },
      { outcome: "ok", cost_usd: 0.0002 },
    ]);
    expect(await budget.usage(store.read, grant.job.id)).toMatchObject({ cost: 200_000, steps: 1 });
  },
);

test.each([
  ["a page of HTML", (response) => response.end("<html>Sign in</html>")],
  ["an error as its first event", (response) => response.end(events({ error: { message: "overloaded" } }))],
  ["an empty stream", (response) => response.end("data: [DONE]\n\n")],
  ["a dropped connection", (response) => response.destroy()],
  ["a redirect", (response) => response.writeHead(302, { location: "/elsewhere" }).end()],
])("%s is a failure, and the next backend streams", async (_name, answer) => {
  const second = await startScriptedModel(() => "From the second.");
  const { ask } = await openModels(chain(await rawBackend(answer), second.backend()));
  expect((await drain(await ask(jobGrant(), { stream: true }))).text).toBe("From the second.");
});

test("only a request that provably never left is free: one that was dropped is charged its input", async () => {
  const dropping = await rawBackend((response) => response.destroy());
  const closed = { ...dropping, url: `http://127.0.0.1:${await freePort()}/v1` };
  const noHandshake = { ...dropping, url: dropping.url.replace("http:", "https:") };
  const unwritableKey = { ...dropping, api_key: "a key that was\npasted in two lines" };
  const { ask, called } = await openModels(chain(closed, noHandshake, unwritableKey, dropping));

  await ask(callerGrant());

  const bills = (await called()).map(({ outcome, cost_usd }) => [outcome, cost_usd > 0]);
  expect(bills).toEqual([...Array(3).fill(["unavailable", false]), ["lost", true]]);
});

test("a failed backend is skipped until it is healthy, and then leads again", async () => {
  const clock = manualClock();
  const port = await freePort();
  const second = await startScriptedModel(() => "second");
  const first = second.backend({ url: `http://127.0.0.1:${port}/v1` });
  const { ask, called, models } = await openModels(chain(first, second.backend()), { clock });
  const states = () => models.health().map(({ state }) => state);

  for (let call = 0; call < 3; call++) expect(textOf(await ask(callerGrant()))).toBe("second");
  expect((await called()).map(({ outcome }) => outcome)).toEqual(["unavailable", "ok", "ok", "ok"]);
  expect(states()).toEqual(["down", "up"]);

  await startScriptedModel(() => "first", { port });
  await expect.poll(() => clock.advance(1000) ?? states()).toEqual(["up", "up"]);
  expect(textOf(await ask(callerGrant()))).toBe("first");
});

test("when every backend has failed the answer is 502, and the next call tries them again", async () => {
  const model = await startScriptedModel(() => ({ fail: { status: 500, message: "internal detail" } }));
  const { ask } = await openModels(chain(model.backend()));
  const reply = await ask(callerGrant());
  expect(reply).toMatchObject({ kind: "error", status: 502 });
  expect(reply.body.error.message).toBe("No backend of models.default gave an answer: backends[0] answered 500.");
  model.script = () => "Back.";
  expect(textOf(await ask(callerGrant()))).toBe("Back.");
});

test("a context that is too long is passed on, and blames no backend", async () => {
  const fail = { status: 400, code: "context_length_exceeded", message: "The maximum context length is 8192 tokens." };
  const [first, second] = [await startScriptedModel(() => ({ fail })), await startScriptedModel()];
  const { ask, models } = await openModels(chain(first.backend(), second.backend()));
  expect(await ask(jobGrant(), { stream: true })).toMatchObject({ status: 400, body: { error: { code: fail.code } } });
  expect(second.requests).toEqual([]);
  expect(models.health()[0].state).toBe("up");
});

test("a stream that has begun is never restarted, and one cut before its usage is charged by estimate", async () => {
  const first = await startScriptedModel(() => ({ text: ["Half of ", "an answer"], end: "cut" }));
  const second = await startScriptedModel();
  const { ask, called, reservations } = await openModels(chain(first.backend(), second.backend()));
  await expect(drain(await ask(jobGrant(), { stream: true }))).rejects.toThrow("broke off");
  expect(second.requests).toEqual([]);
  const [entry] = await called();
  expect(entry).toMatchObject({ outcome: "cut", estimated: true, output_tokens: 5 });
  expect(entry.cost_usd).toBeGreaterThan(0.00005);
  expect(await reservations()).toEqual([]);
});

test("a silent backend is closed at the silence limit, which is long for a local one, and the next one answers", async () => {
  const clock = manualClock();
  const [first, second] = [await startScriptedModel(() => ({ end: "hang" })), await startScriptedModel(() => "second")];
  const { ask, called, models } = await openModels(chain(first.backend(), second.backend()), { clock });
  const reply = ask(jobGrant());
  await expect.poll(() => first.requests.length).toBe(1);
  clock.advance(899_000);
  expect(await called()).toEqual([]);
  clock.advance(1000);
  expect(textOf(await reply)).toBe("second");
  await expect.poll(() => first.requests[0].closed.aborted).toBe(true);
  expect((await called())[0]).toMatchObject({ outcome: "lost", estimated: true });
  expect(models.health()[0].detail).toContain("limits.model_silence_seconds");
});

test("the silence limit counts from the last byte, not from the start", async () => {
  const clock = manualClock();
  const gates = [deferred(), deferred()];
  async function* slowly() {
    yield "one";
    for (const gate of gates) yield await gate.promise;
  }
  const model = await startScriptedModel(() => ({ text: slowly() }));
  const { ask, called } = await openModels(
    { ...chain(model.backend()), limits: { model_silence_seconds: 120 } },
    { clock },
  );
  for await (const _chunk of (await ask(jobGrant(), { stream: true })).chunks) {
    clock.advance(gates.length > 0 ? 100_000 : 0);
    gates.shift()?.resolve("more");
  }
  expect(await called()).toMatchObject([{ outcome: "ok", duration_ms: 200_000 }]);
});

test("a backend is up only once it has answered, and a reload does not bring a dead one back", async () => {
  const live = await startScriptedModel();
  const backends = [live.backend({ url: `http://127.0.0.1:${await freePort()}/v1` }), live.backend()];
  const { ask, models, settings } = await openModels({ models: { default: { backends } } });
  const states = () => models.health().map(({ state }) => state);
  expect(states()).toEqual(["untried", "untried"]);

  await ask(callerGrant());
  settings.replace(settingsFrom({ models: { default: { backends } } }));

  expect(states()).toEqual(["down", "up"]);
});
