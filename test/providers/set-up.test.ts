// `init` and `check`, against stand-ins under their providers' own host names or their SDKs' variables.
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { jsonServer, newUser } from "../setup/new-user.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { ODD_SCHEMAS } from "./rig.ts";
import { AT_HOME, PROVIDERS } from "./stand-ins/index.ts";
import { KEY, startStandIn } from "./stand-ins/serve.ts";

const LISTS = {
  anthropic: [
    { id: "claude-opus-5-5" },
    { id: "claude-sonnet-5-5", lifecycle: "deprecated" },
    { id: "claude-sonnet-4-5-20250929" },
    { id: "claude-sonnet-5", max_input_tokens: 1_000_000 },
  ],
  openai: ["text-embedding-3-small", "gpt-5-mini", "gpt-9-terra", "gpt-5.6-terra", "gpt-5.4", "gpt-4o"].map((id) => ({
    id,
  })),
  openrouter: ["openai/gpt-4o", "anthropic/claude-sonnet-4.6", "anthropic/claude-sonnet-4.5"].map((id) => ({ id })),
  gemini: ["models/gemini-embedding-001", "models/gemini-2.5-flash", "models/gemini-3.8-flash"].map((id) => ({ id })),
};

async function envFor(name, key = KEY) {
  const standIn = await startStandIn({ ...PROVIDERS[name], models: LISTS[name] });
  // Anthropic's SDK adds /v1 by itself.
  const url = standIn.backend().url.replace(name === "anthropic" ? /\/v1$/ : /$/, "");
  return { [`${name.toUpperCase()}_API_KEY`]: key, [`${name.toUpperCase()}_BASE_URL`]: url, ...AT_HOME.env };
}

const backendsOf = (user) => user.settings().models.get("default")?.backends;

describe("init", () => {
  test.each([
    ["anthropic", "claude-sonnet-5"],
    ["openai", "gpt-5.6-terra"],
    ["openrouter", "anthropic/claude-sonnet-4.6"],
    ["gemini", "gemini-3.8-flash"],
  ])("finds the key of %s, and writes a listed model with a price, which then answers", async (name, model) => {
    const user = await newUser(await envFor(name));
    await user.run("init", "--yes");
    expect(backendsOf(user)).toEqual([{ url: expect.stringContaining(PROVIDERS[name].host), model, api_key: KEY }]);
    expect(user.read("propylon.yaml")).toContain(`\${${name.toUpperCase()}_API_KEY}`);

    user.save("propylon.yaml", user.read("propylon.yaml").replace(/^agents:\n( {2}.*\n)+/m, ""));
    expect((await user.run("check", "--live")).stdout).toMatch(
      /OK +models.default: .*has the model.*OK +live: .* and answered/s,
    );
  });

  test("goes on to the next provider when one does not take its key", async () => {
    const user = await newUser({
      ...(await envFor("anthropic", "sk-ant-revoked-0123456789")),
      ...(await envFor("gemini")),
    });
    expect((await user.run("init", "--yes")).stdout).toContain("does not take ANTHROPIC_API_KEY");
    expect(backendsOf(user)[0].model).toBe("gemini-3.8-flash");
  });

  test("writes no model that is not listed, nor one of a provider that does not answer", async () => {
    const user = await newUser(await envFor("openai"));
    expect((await user.run("init", "--model", "gpt-5.9")).stdout).toMatch(
      /does not list gpt-5.9. It has gpt-5.6-terra/,
    );
    expect(backendsOf(user)).toBeUndefined();

    const offline = await newUser({ ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: await jsonServer() });
    expect((await offline.run("init")).stdout).toContain("No model was found");
    expect(backendsOf(offline)).toBeUndefined();
  });
});

test("Ollama is asked for its context by `init` and `check`, however it was named", async () => {
  const url = await jsonServer({
    "/v1/models": { data: [{ id: "m:latest" }] },
    "/api/tags": { models: [{ name: "m:latest" }] },
    "/api/ps": { models: [{ name: "m:latest", context_length: 4096 }] },
    "/api/show": { capabilities: ["completion", "tools"], model_info: { "llama.context_length": 131_072 } },
  });
  const user = await newUser();
  for (const args of [["init", "--model-url", url, "--model", "m"], ["check"]])
    expect((await user.run(...args)).stdout).toMatch(/context of 4096 tokens.*OLLAMA_CONTEXT_LENGTH=64000/);
});

test("`check --live` calls each backend with the jobs' tools, says the cost or the provider's words, and leaves nothing", async () => {
  const tools = Object.entries(ODD_SCHEMAS).map(([name, inputSchema]) => [name, readTool(() => "", { inputSchema })]);
  const desk = await startUpstream({ ...Object.fromEntries(tools), hidden: () => "" });
  const [working, empty] = [
    await startStandIn(PROVIDERS.openai),
    await startStandIn(PROVIDERS.anthropic, () => ({ fail: "no_credit" })),
  ];
  const user = await newUser(AT_HOME.env);
  user.save("propylon.yaml", {
    version: 1,
    models: { default: { backends: [working.backend(), empty.backend()] } },
    servers: { desk: desk.entry },
    callers: { me: { tools: ["desk_find", "desk_tag"] } },
  });
  await user.run("check");
  const files = readdirSync(user.home, { recursive: true });
  expect(working.requests).toEqual([]);

  const { code, stdout } = await user.run("check", "--live");

  expect(working).toMatchObject({ refused: [], requests: [{ tools: ["desk_find", "desk_tag"] }] });
  expect(stdout).toMatch(/OK +live: api.openai.com.* with 2 tools and answered: \d+ tokens in, 20 out, \$0.000\d/);
  expect(stdout).toMatch(/FAIL live: api.anthropic.com.*no credit.* It said: Your credit balance is too low/);
  expect(Number(/cost \$([\d.]+) in all/.exec(stdout)[1])).toBeCloseTo(working.bill, 4);
  expect([code, readdirSync(user.home, { recursive: true })]).toEqual([4, files]);
});
