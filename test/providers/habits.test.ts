// What single providers do, in the test's own process. Each stand-in is at an address that tells nothing of it.
import { describe, expect, test } from "vitest";
import { toUsd } from "../../src/core/money.ts";
import { priceOf } from "../../src/models/prices.ts";
import { profileOf } from "../../src/models/providers.ts";
import { callerGrant, drain, jobGrant, openModels, user } from "../models/harness.ts";
import { manualClock, settingsFrom } from "../support/context.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { PROVIDERS } from "./stand-ins/index.ts";
import { ollamaWith, vllmWith } from "./stand-ins/others.ts";
import { startStandIn } from "./stand-ins/serve.ts";

const toolNamed = (name) => ({ type: "function", function: { name, parameters: { type: "object" } } });
const words = (tokens) => "abc ".repeat(tokens);

async function open(provider, script, { backend = {}, model = {}, clock = undefined } = {}) {
  const standIn = await startStandIn(provider, script);
  const backends = [standIn.backend({ proxied: true, ...backend })];
  return {
    standIn,
    ...(await openModels(
      { models: { default: { ...model, backends } }, callers: { phone: { models: ["*"], limits: { job_usd: 2 } } } },
      { clock },
    )),
  };
}

/** The history after one more step, in which each call has found `result`. */
function withStep(messages, { body }, result = "Found.") {
  const { content, tool_calls } = body.choices[0].message;
  const results = tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: result }));
  return [...messages, { role: "assistant", content, tool_calls }, ...results];
}

test.each([
  ["https://api.openai.com/v1", "responses"],
  ["https://us.api.openai.com/v1", "responses"],
  ["https://team.openai.azure.com/openai/v1", "responses"],
  ["https://team.services.ai.azure.com/models?api-version=1", "chat"],
  ["https://api.anthropic.com/v1", "anthropic"],
  ["https://api.anthropic.com.example.org/v1", "chat"],
  ["https://openrouter.ai/api/v1", "chat"],
])("%s is taken to speak %s", (url, api) => {
  expect(profileOf({ url }).api).toBe(api);
});

describe("prices", () => {
  const GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai";
  const WRITTEN = { input: 100_000, written: 100_000, output: 0 };

  test.each([
    ["a listed cache write", { model: "claude-sonnet-4-6" }, WRITTEN, 0.375],
    ["a cache write at a price that leaves it out", { price: { input: 3, output: 15 } }, WRITTEN, 0.375],
    ["a cache write at its own price", { price: { input: 3, output: 15, cache_write: 4 } }, WRITTEN, 0.4],
    ["a write to a model that has no price for it", { model: "gpt-4o" }, WRITTEN, 0.25],
    [
      "a read by Claude",
      { model: "claude-x", price: { input: 3, output: 15 } },
      { input: 100_000, cached: 100_000, output: 0 },
      0.03,
    ],
    [
      "a model as Gemini lists it",
      { url: GEMINI, model: "models/gemini-2.5-flash" },
      { input: 100_000, output: 0 },
      0.03,
    ],
  ])("%s", async (_name, backend, tokens, usd) => {
    expect(toUsd((await priceOf({ url: "http://proxy/v1", model: "m", ...backend }))(tokens))).toBe(usd);
  });

  test("OpenAI's cache writes are charged, and set aside for", async () => {
    const usage = { input: 100_000, cached: 20_000, written: 60_000 };
    const { ask, called, standIn } = await open(PROVIDERS.openai, () => ({ text: "Hi", usage }), {
      backend: { api: "responses" },
    });
    await ask(jobGrant());
    expect(await called()).toMatchObject([
      { cost_usd: expect.closeTo(standIn.bill, 8), cached_tokens: 20_000, saved_usd: 0.009 },
    ]);
    expect((await ask(jobGrant({ usd: 0.033 }), { messages: [user(words(10_000))] })).reason).toBe("cost_limit");
  });
});

describe("caching", () => {
  test.each([1, 15])(
    "thirty steps with %i calls each cost under a quarter of the uncached price, to the cent of the bill",
    async (calls) => {
      const turn = { calls: Array.from({ length: calls }, (_, id) => ({ name: "find", args: { id } })) };
      const { ask, budget, store, standIn } = await open(PROVIDERS.anthropic, () => turn);
      const grant = jobGrant({ usd: 2 });
      let messages = [{ role: "system", content: words(10_000) }, user("Go.")];
      for (let step = 0; step < 30; step++)
        messages = withStep(messages, await ask(grant, { messages, tools: [toolNamed("find")] }), words(2000 / calls));

      const { cost, saved } = await budget.usage(store.read, grant.job.id);
      expect(toUsd(cost)).toBeCloseTo(standIn.bill, 7);
      expect(toUsd(cost + saved)).toBeCloseTo(standIn.uncachedBill, 7);
      expect(standIn.bill / standIn.uncachedBill).toBeLessThan(0.25);
    },
  );

  const marksIn = ({ requests }) => requests.at(-1).raw.match(/cache_control/g)?.length ?? 0;
  const prompt = { messages: [{ role: "system", content: "Be brief." }, user("Hi")] };

  test.each([
    ["Claude on OpenRouter", "openrouter", {}, 2],
    ["another model there", "openrouter", { model: "openai/gpt-6-sol" }, 0],
    ["a backend with `cache: false`", "anthropic", { cache: false }, 0],
  ])("marks for %s", async (_name, provider, backend, marks) => {
    const { ask, standIn } = await open(PROVIDERS[provider], undefined, { backend });
    await ask(callerGrant(), prompt);
    expect(marksIn(standIn)).toBe(marks);
  });

  test("a client's own marks are left as they are", async () => {
    const { ask, standIn } = await open(PROVIDERS.anthropic);
    const marked = user([{ type: "text", text: "Hi", cache_control: { type: "ephemeral" } }]);
    await ask(callerGrant(), { messages: [marked, { role: "assistant", content: "Yes?" }, user("Well?")] });
    expect(marksIn(standIn)).toBe(1);
  });
});

describe("reasoning", () => {
  const calling = () => ({ calls: [{ name: "find" }] });
  const tools = [toolNamed("find")];

  test("that no longer fits the history is dropped, once, and later reasoning is carried again", async () => {
    const { ask, standIn } = await open(PROVIDERS.anthropic, calling);
    const grant = jobGrant();
    let messages = withStep([user("Go.")], await ask(grant, { messages: [user("Go.")], tools }));
    messages[0] = user("A summary has taken my place.");
    for (let step = 0; step < 3; step++) messages = withStep(messages, await ask(grant, { messages, tools }));

    expect(standIn.refused).toEqual([expect.stringContaining("signature")]);
    expect(standIn.requests.at(-1).raw.match(/"signature"/g)).toHaveLength(2);
  });

  test("goes back only for its own owner", async () => {
    const { ask, standIn } = await open(PROVIDERS.deepseek, calling);
    const messages = withStep([user("Go.")], await ask(callerGrant(), { messages: [user("Go.")], tools }));
    await ask(callerGrant({ actor: "another" }), { messages, tools });
    expect(standIn.requests.at(-1).raw).not.toContain("Step 1.");
  });

  test("a budget for it from `body` stays below an output limit that the money has lowered", async () => {
    const backend = { body: { thinking: { type: "enabled", budget_tokens: 10_000 } } };
    const { ask, standIn } = await open(PROVIDERS.anthropic, undefined, { backend });
    for (const usd of [1, 0.06, 0.01]) await ask(jobGrant({ usd }), { temperature: 0.2 });
    expect(standIn.requests.map(({ body }) => body.thinking?.budget_tokens)).toEqual([
      10_000,
      expect.closeTo(2000, -2),
      undefined,
    ]);
  });

  test("is left out where a tool is forced", async () => {
    const { ask, standIn } = await open(PROVIDERS.anthropic, undefined, { backend: { model: "claude-haiku-4-5" } });
    for (const tool_choice of ["auto", "required"])
      await ask(callerGrant(), { tools, tool_choice, reasoning_effort: "high" });
    expect(standIn.requests.map(({ body }) => body.thinking?.type)).toEqual(["enabled", undefined]);
  });

  test("xAI is given less than the money covers, and a bill past the cap says so", async () => {
    const { ask, standIn } = await open(PROVIDERS.xai, () => ({ text: "Hi", usage: { output: 40_000 } }));
    const reply = await ask(jobGrant({ usd: 0.05 }));
    expect(standIn.requests[0].body.max_tokens).toBeLessThan(1700);
    expect(reply.limitPassed()).toMatch(/\$0\.60\d* in all, past \$0\.05, the job's limit/);
    expect((await ask(jobGrant({ usd: 2 }))).limitPassed()).toBeUndefined();
  });
});

describe("what a backend does not take", () => {
  test("a field is left out after one refusal, for that caller and that value alone", async () => {
    const { ask, standIn } = await open(PROVIDERS.azure);
    for (let call = 0; call < 2; call++)
      expect((await ask(callerGrant(), { think: false, temperature: 0.2 })).kind).toBe("whole");
    expect(standIn.refused.map((said) => JSON.parse(said).error.param)).toEqual(["think", "max_tokens", "temperature"]);
    await ask(callerGrant(), { temperature: 0.3 });
    expect(standIn.refused).toHaveLength(4);
  });

  test.each([{ stream_options: { odd: 1 } }, { reasoning_effort: "stream_options" }])(
    "%j cannot have usage switched off",
    async (fields) => {
      const refusal = ({ stream_options, reasoning_effort }) =>
        stream_options?.odd ? "stream_options.odd" : reasoning_effort;
      const model = await startScriptedModel(({ body }) =>
        refusal(body) ? { fail: { status: 400, message: `Unsupported: '${refusal(body)}'` } } : "Hi",
      );
      const { ask } = await openModels({ models: model.models() });
      expect((await ask(callerGrant(), { stream: true, ...fields })).status).toBe(400);
      expect(model.requests.map(({ body }) => body.stream_options?.include_usage)).toEqual([true]);
    },
  );

  test("one that the operator has set is not", async () => {
    const { ask } = await open(PROVIDERS.anthropic, undefined, { backend: { body: { temperature: 0 } } });
    expect(await ask(callerGrant())).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining("temperature") } },
    });
  });

  test.each([
    ["too many tools", { api: "responses" }, 129, "fewer tools than the job has"],
    ["the wrong API", { api: "chat" }, 1, "`api: responses`"],
  ])("%s is named as the cause", async (_name, backend, count, cause) => {
    const { ask } = await open(PROVIDERS.openai, undefined, { backend });
    const tools = Array.from({ length: count }, (_, index) => toolNamed(`t${index}`));
    expect(await ask(jobGrant(), { tools })).toMatchObject({ status: 400, message: expect.stringContaining(cause) });
  });

  test("what only chat completions can say is refused by name, unless the host has them too", async () => {
    const { ask } = await open(PROVIDERS.anthropic);
    expect(await ask(callerGrant(), { n: 2 })).toMatchObject({ status: 400, message: expect.stringContaining("`n`") });
    const openai = await open(PROVIDERS.openai);
    await openai.ask(callerGrant(), { tools: [toolNamed("find")] });
    await openai.ask(callerGrant(), { n: 2 });
    await openai.ask(callerGrant(), { seed: 7 });
    await openai.ask(callerGrant(), { store: null });
    expect(openai.standIn.requests.map(({ path, body }) => [path, body.store])).toEqual([
      ["/responses", false],
      ["/chat/completions", undefined],
      ["/chat/completions", undefined],
      ["/responses", false],
    ]);
  });
});

describe("`body` and `headers`", () => {
  test("are merged into each request", async () => {
    const model = await startScriptedModel();
    const body = { reasoning_effort: "low", provider: { order: ["a"] }, seed: null };
    const headers = { Authorization: "Token of-my-own", "X-Title": "Propylon" };
    const { ask } = await openModels({ models: model.models({ body, headers, api_key: "unused" }) });
    await ask(callerGrant(), { seed: 1, reasoning_effort: "high", provider: { sort: "price" } });
    const [{ body: sent, headers: seen }] = model.requests;
    expect([sent.seed, sent.reasoning_effort, sent.provider]).toEqual([
      undefined,
      "low",
      { sort: "price", order: ["a"] },
    ]);
    expect(seen).toMatchObject({ authorization: "Token of-my-own", "x-title": "Propylon" });
  });

  test.each([
    { body: { max_tokens: 1e6 } },
    { body: { n: 5 } },
    { body: { model: "dearer" } },
    { headers: { a: "two\nlines" } },
  ])("%j is refused", (fields) => {
    const backends = [{ url: "http://gpu/v1", model: "m", ...fields }];
    expect(() => settingsFrom({ models: { default: { backends } } })).toThrow(/backends\[0\]\.(body|headers)\.\w+/);
  });
});

describe("a small context", () => {
  test("vLLM is asked for no more output than fits the context in the settings", async () => {
    const { ask, standIn } = await open(vllmWith(16_384), undefined, { model: { context_length: 16_384 } });
    for (const tokens of [1, 12_000])
      expect((await ask(jobGrant(), { messages: [user(words(tokens))] })).kind).toBe("whole");
    expect(standIn.refused).toEqual([]);
  });

  test.each([false, true])(
    "nor, after one refusal, than fits its real one; a prompt that does not fit names it (later words: %s)",
    async (saysAtLeast) => {
      const { ask, standIn } = await open(vllmWith(16_384, { saysAtLeast }));
      for (const tokens of [1, 12_000])
        expect((await ask(jobGrant(), { messages: [user(words(tokens))] })).kind).toBe("whole");
      expect(standIn.refused).toHaveLength(1);
      expect((await ask(jobGrant(), { messages: [user(words(16_000))] })).kind).toBe("whole");
      expect((await ask(jobGrant(), { messages: [user(words(17_000))] })).message).toMatch(
        /context of 16384 tokens.*models.default.context_length/,
      );
    },
  );

  describe.each([true, false])("Ollama (streaming: %s)", (stream) => {
    const askFor = async (ask, tokens) => {
      const reply = await ask(jobGrant(), { messages: [user(words(tokens))], stream });
      return reply.kind === "stream"
        ? drain(reply).then(
            () => "answered",
            ({ message }) => message,
          )
        : (reply.message ?? "answered");
    };

    test.each([4500, 9000])("a prompt of %i tokens that it has cut is an error", async (tokens) => {
      const { ask } = await open(ollamaWith(4096));
      expect(await askFor(ask, tokens)).toMatch(/context of 4096 tokens.*OLLAMA_CONTEXT_LENGTH/);
      expect(await askFor(ask, 3900)).toBe("answered");
    });

    test("one that fits is not, though our estimate of it is far above its count", async () => {
      const { ask } = await open(ollamaWith(4096));
      const picture = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
      for (const content of ["漢".repeat(4000), Array(4).fill(picture)])
        expect((await ask(jobGrant(), { messages: [user(content)], stream })).message).toBeUndefined();
    });

    test("also behind a proxy that hides it", async () => {
      const { ask } = await open(ollamaWith(4096, { showsItself: false }));
      expect(await askFor(ask, 9000)).toContain("OLLAMA_CONTEXT_LENGTH");
      expect(await askFor(ask, 2040)).toBe("answered");
    });
  });
});

describe("a rate limit", () => {
  async function limited(seconds) {
    const clock = manualClock();
    const opened = await open(
      PROVIDERS.anthropic,
      () => (opened.standIn.requests.length === 1 ? { fail: "rate_limit" } : "Done."),
      { clock },
    );
    const stop = new AbortController();
    const grant = jobGrant({ signal: stop.signal });
    const reply = opened.ask({ ...grant, msLeft: () => seconds * 1000 });
    await expect.poll(opened.called).toHaveLength(1);
    return { ...opened, clock, stop, reply };
  }

  test("is waited out in a job, for as long as the backend says, with no money held and no step taken", async () => {
    const { clock, standIn, reservations, called, reply } = await limited(60);
    clock.advance(24_000);
    expect(await reservations()).toEqual([]);
    expect(standIn.requests).toHaveLength(1);
    await expect.poll(() => clock.advance(100) ?? standIn.requests.length).toBe(2);
    expect((await reply).kind).toBe("whole");
    expect((await called()).map(({ outcome }) => outcome)).toEqual(["unavailable", "ok"]);
  });

  test("ends at once a job that has not so long", async () => {
    expect(await (await limited(20)).reply).toMatchObject({
      isFinal: true,
      message: expect.stringContaining("25 s, past the job's time"),
    });
  });

  test("is still waited out when the spare finds fault with the request", async () => {
    const soon = { status: 429, headers: { "retry-after-ms": "1" }, body: {} };
    const first = await startStandIn({ ...PROVIDERS.groq, errors: { soon } }, () =>
      first.requests.length === 1 ? { fail: "soon" } : "Done.",
    );
    const spare = await startStandIn(PROVIDERS.groq, () => ({ fail: "context" }));
    const { ask } = await openModels({
      models: { default: { backends: [first, spare].map((one) => one.backend({ proxied: true })) } },
    });
    expect((await ask(jobGrant())).kind).toBe("whole");
  });

  test("does not hold up a cancel", async () => {
    const { stop, reply } = await limited(60);
    stop.abort();
    expect((await reply).reason).toBe("stopped");
  });
});
