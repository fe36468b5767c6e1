// /v1/responses and /v1/messages, with the official SDKs as clients, and stand-ins as backends.
import { beforeAll, describe, expect, test } from "vitest";
import { events, rawBackend } from "../models/harness.ts";
import { tokenOf } from "../support/gateway.ts";
import { anthropicOf, openaiOf, spentBy, startModelGateway, user } from "./rig.ts";
import { PROVIDERS } from "./stand-ins/index.ts";
import { KEY, namedEvents, startStandIn } from "./stand-ins/serve.ts";

const schema = { type: "object", properties: { id: { type: "integer" } } };
const standIns = {};
let gateway;

/** Each SDK's way to ask, to read an answer, and to carry a turn with its calls' results into the next request. */
const CLIENTS = {
  openai: {
    limit: "max_output_tokens",
    request: (history) => ({ input: history, store: false, include: ["reasoning.encrypted_content"] }),
    tools: [{ type: "function", name: "find", parameters: schema, strict: false }],
    ask: (caller, body) => openaiOf(gateway, caller).responses.create(body),
    stream: (caller, body) => openaiOf(gateway, caller).responses.stream(body).finalResponse(),
    textOf: ({ output }) => output.find(({ type }) => type === "message")?.content[0].text,
    isCut: ({ status }) => status === "incomplete",
    next: ({ output }) => [
      ...output.map(({ parsed_arguments: _, ...item }) => item),
      ...output.flatMap(({ call_id }) => (call_id ? { type: "function_call_output", call_id, output: "Found." } : [])),
    ],
    unmetered: [
      ...["web_search", "mcp", "code_interpreter", "file_search", "image_generation", "shell", "tool_search"].map(
        (type) => ({ tools: [{ type }] }),
      ),
      { tools: [{ type: "namespace", tools: [{ type: "web_search" }] }] },
      { input: [user("Hi"), { type: "additional_tools", tools: [{ type: "web_search" }] }] },
      { input: [{ type: "item_reference", id: "msg_1" }] },
      { input: [{ id: "msg_1" }] },
      { input: [user([{ type: "input_file", file_url: "https://elsewhere.test/book.pdf" }])] },
      ...[
        { previous_response_id: "resp_1" },
        { conversation: "conv_1" },
        { prompt: { id: "p" } },
        { background: true },
      ],
      ...[{ service_tier: "priority" }, { reasoning: { mode: "pro" } }, { stream: "true" }, { max_output_tokens: -5 }],
    ],
  },
  anthropic: {
    limit: "max_tokens",
    request: (history) => ({ messages: history, max_tokens: 2000 }),
    tools: [{ name: "find", input_schema: schema }],
    ask: (caller, body) => anthropicOf(gateway, caller).messages.create(body),
    stream: (caller, body) => anthropicOf(gateway, caller).messages.stream(body).finalMessage(),
    textOf: ({ content }) => content.find(({ type }) => type === "text")?.text,
    isCut: ({ stop_reason }) => stop_reason === "max_tokens",
    next: ({ content }) => [
      { role: "assistant", content },
      user(content.flatMap(({ id }) => (id ? { type: "tool_result", tool_use_id: id, content: "Found." } : []))),
    ],
    unmetered: [
      ...["web_search_20260318", "web_fetch_20260318", "code_execution_20260521", "mcp_toolset"].map((type) => ({
        tools: [{ type }],
      })),
      { messages: [user([{ type: "document", source: { type: "url", url: "https://elsewhere.test/book.pdf" } }])] },
      ...[
        { mcp_servers: [{ url: "https://elsewhere.test" }] },
        { container: "c" },
        { speed: "fast" },
        { inference_geo: "us" },
        { thinking: { type: "enabled", budget_tokens: { toString: 1 } } },
      ],
      ...[
        { fallbacks: [{ model: "dearer" }] },
        { context_management: { edits: [{ type: "compact_20260112" }] } },
        { stream: "true" },
      ],
    ],
  },
};

const inPieces = (text) => text.match(/.{1,3}/g);
const SPELT_OUT = {
  openai: inPieces(`It is ${KEY}.`).map((delta) => ({ type: "response.output_text.delta", output_index: 0, delta })),
  anthropic: inPieces(`It is ${KEY}.`).map((text) => ({
    type: "content_block_delta",
    index: 0,
    delta: { type: "text_delta", text },
  })),
};

beforeAll(async () => {
  const models = { chat: { backends: [await rawBackend((response) => response.end(events()))] } };
  const callers = { capped: { models: ["*"], limits: { day_usd: 1 } } };
  for (const [name, api] of [
    ["openai", "responses"],
    ["anthropic", "anthropic"],
  ]) {
    standIns[name] = await startStandIn(PROVIDERS[name]);
    const raw = (bytes) => rawBackend((response) => response.end(namedEvents(bytes).join("")), { api });
    // A backend of another API comes first, and is passed by.
    models[name] = { backends: [...models.chat.backends, standIns[name].backend()] };
    models[`${name} spelling`] = { backends: [await raw(SPELT_OUT[name])] };
    models[`${name} endless`] = { backends: [await raw(Array(50).fill(SPELT_OUT[name].slice(0, 2)).flat())] };
    callers[`poor-${name}`] = { models: ["*"], limits: { day_usd: 0.003 } };
  }
  gateway = await startModelGateway(models, { callers });
});

const use = (name, script) => Object.assign(standIns[name], { script, requests: [], refused: [], lost: [], bill: 0 });

describe.each(Object.keys(CLIENTS))("the SDK of %s", (name) => {
  const client = CLIENTS[name];
  const bodyOf = (history, more) => ({ model: name, ...client.request(history), ...more });
  const path = name === "openai" ? "responses" : "messages";
  const post = (body) =>
    fetch(`${gateway.agentUrl}/v1/${path}`, {
      method: "POST",
      headers: { "x-api-key": tokenOf("app") },
      body: JSON.stringify(body),
    });

  test.each(["ask", "stream"])(
    "has a conversation with tools, which reaches the backend unchanged (%s)",
    async (way) => {
      const standIn = use(name, ({ results }) =>
        results.length === 0 ? { calls: [{ name: "find", args: { id: 7 } }] } : "It is there.",
      );
      const before = await spentBy(gateway, { model: name });
      const first = bodyOf([user("Find 7.")], { tools: client.tools, [client.limit]: 500 });

      const history = [user("Find 7."), ...client.next(await client[way]("app", first))];
      const answer = await client[way]("app", bodyOf(history, { tools: client.tools }));

      expect(client.textOf(answer)).toBe("It is there.");
      expect(standIn).toMatchObject({ refused: [], lost: [] });
      expect(standIn.requests[0].body).toEqual({
        ...first,
        model: standIn.provider.model,
        stream: way === "stream" || undefined,
      });
      expect(JSON.stringify(standIn.requests[0].headers)).not.toContain(tokenOf("app"));
      expect((await spentBy(gateway, { model: name })) - before).toBeCloseTo(standIn.bill, 8);
    },
  );

  test("has its output lowered to the money left, and is then refused", async () => {
    const standIn = use(name, () => ({ text: "Long", usage: { output: 5000 } }));
    expect(client.isCut(await client.ask(`poor-${name}`, bodyOf([user("Go on.")])))).toBe(true);
    await expect(client.ask(`poor-${name}`, bodyOf([user("Go on and on. ".repeat(20))]))).rejects.toMatchObject({
      status: 403,
      message: expect.stringContaining("day_usd"),
    });
    expect(standIn.bill).toBeLessThanOrEqual(0.003);
    expect(standIn.bill).toBeGreaterThan(0.0027);
  });

  test("is refused what a provider would run, recall or charge by itself", async () => {
    const standIn = use(name, () => "Done.");
    for (const fields of client.unmetered) {
      const response = await post(bodyOf([user("Hi")], fields));
      expect([fields, response.status, (await response.json()).error.type]).toEqual([
        fields,
        400,
        "invalid_request_error",
      ]);
    }
    expect(standIn).toMatchObject({ requests: [], refused: [] });
  });

  test("neither sends a secret nor gets one, even spelt out over many events", async () => {
    const standIn = use(name, () => `It is ${KEY}.`);
    expect(client.textOf(await client.ask("app", bodyOf([user(`Is it ${KEY}?`)])))).toBe("It is [redacted].");
    expect(standIn.requests[0].task).toBe("Is it [redacted]?");

    const streamed = await (await post(bodyOf([user("Hi")], { model: `${name} spelling`, stream: true }))).text();
    const deltas = [...streamed.matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data).delta ?? "");
    expect(deltas.map((delta) => delta.text ?? delta).join("")).toBe("It is [redacted].");
  });

  test("gets an error for a stream that runs past its limit", async () => {
    const body = bodyOf([user("Hi")], { model: `${name} endless`, stream: true, [client.limit]: 20 });
    await expect(drain(await client.ask("capped", body))).rejects.toThrow("ran past its output limit");
    expect(await gateway.entries({ model: body.model })).toMatchObject([{ outcome: "cut", output_tokens: 20 }]);
  });

  test("gets a provider's 429 with its wait, a refusal in the provider's form, and 401 for a wrong key", async () => {
    const failing = (fail, caller = "app") =>
      use(name, () => ({ fail })) && client.ask(caller, bodyOf([user("Hi")])).catch((error) => error);
    expect(await failing("context")).toMatchObject({
      status: 400,
      message: expect.stringMatching(/too long|maximum context/),
    });
    const limited = await failing("rate_limit");
    expect([limited.constructor.name, limited.headers.get("retry-after")]).toEqual(["RateLimitError", "25"]);
    expect((await failing("context", "stranger")).constructor.name).toBe("AuthenticationError");
  });

  test("is told what a model lacks that has no backend of its API", async () => {
    await expect(client.ask("app", bodyOf([user("Hi")], { model: "chat" }))).rejects.toMatchObject({
      status: 400,
      message: expect.stringMatching(/needs a backend with `api: \w+`, and models.chat has none/),
    });
  });
});

async function drain(stream) {
  for await (const _event of stream);
}

test("Anthropic's SDK counts tokens at no cost, on record and with no secret, and lists the models", async () => {
  const client = anthropicOf(gateway);
  const before = await spentBy(gateway, { caller: "app" });
  const count = (content) => client.messages.countTokens({ model: "anthropic", messages: [user(content)] });

  expect(await count("x".repeat(4000))).toEqual({ input_tokens: 1010 });
  expect(await count(KEY)).toEqual(await count("[redacted]"));

  expect(await gateway.entries({ event: "model.counted", caller: "app" })).toHaveLength(3);
  expect(await spentBy(gateway, { caller: "app" })).toBe(before);
  expect((await client.models.list()).data.map(({ id }) => id)).toContain("anthropic");
});

test("a client's betas go on, and an hour's cache is charged as one", async () => {
  const standIn = use("anthropic", () => "Done.");
  const before = await spentBy(gateway, { model: "anthropic" });
  const system = [{ type: "text", text: "Be brief. ".repeat(900), cache_control: { type: "ephemeral", ttl: "1h" } }];
  const request = {
    model: "anthropic",
    max_tokens: 100,
    system,
    messages: [user("Hi")],
    betas: ["context-1m-2025-08-07", "oauth-2025-04-20"],
  };

  const { usage } = await anthropicOf(gateway).beta.messages.create(request);

  expect(standIn.requests[0].headers["anthropic-beta"]).toBe("context-1m-2025-08-07");
  expect(usage.cache_creation.ephemeral_1h_input_tokens).toBeGreaterThan(2000);
  expect((await spentBy(gateway, { model: "anthropic" })) - before).toBeCloseTo(standIn.bill, 8);
});
