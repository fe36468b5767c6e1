import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, parseDocument } from "yaml";
import { planConnection } from "../../src/agents/hermes/connect.ts";
import { planDisconnection } from "../../src/agents/hermes/disconnect.ts";
import { inspectAgent } from "../../src/agents/hermes/inspect.ts";
import { usersFiles } from "../../src/agents/hermes/users-files.ts";
import { openKeys } from "../../src/config/keys.ts";
import { settingsFrom } from "../support/context.ts";
import { propylon } from "../support/gateway.ts";
import { freePort, scratchFolder } from "../support/scratch.ts";
import { configIn } from "./rig.ts";

const sample = (name) => readFileSync(new URL(`configs/${name}.yaml`, import.meta.url), "utf8");
const OWN = sample("own");
const own = () => parse(OWN);
const textIn = (home) => readFileSync(join(home, "config.yaml"), "utf8");

function given(agent = {}) {
  const settings = settingsFrom({
    secret_key: "k".repeat(32),
    models: { default: { backends: [{ url: "http://127.0.0.1:1/v1", model: "m", price: "free" }] } },
    agents: { hermes: { url: "http://127.0.0.1:8642", api_key: "the-api-server-key-0123", lanes: 2, ...agent } },
    callers: { chat: {} },
  });
  return { settings, keys: openKeys(settings) };
}

function homeWith(files) {
  const home = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }
  return home;
}

function connect(home, agent = {}) {
  planConnection(given(agent), "hermes", home).apply();
  return home;
}

function disconnect(home) {
  const plan = planDisconnection(home);
  plan.apply();
  return plan;
}

function edit(home, values) {
  const document = parseDocument(textIn(home), { version: "1.1" });
  for (const [path, value] of Object.entries(values)) document.setIn(path.split("."), value);
  writeFileSync(join(home, "config.yaml"), String(document));
}

const today = () => connect(homeWith({ "config.yaml": OWN }));
// What that release's own `connect hermes` wrote for own.yaml.
const firstRelease = () =>
  homeWith({
    "config.yaml": sample("connected-by-0.1.0"),
    "config.yaml.before-propylon": OWN,
    "hooks/propylon/HOOK.yaml": "name: propylon\n",
  });

describe.each([
  ["this release", today],
  ["release 0.1.0", firstRelease],
  ["release 0.1.0 and then this one", () => connect(firstRelease(), { lanes: 3, toolsets: ["todo"] })],
])("disconnecting a Hermes that was connected by %s", (_, connected) => {
  test("gives back its config, and removes our hook", () => {
    const home = connected();

    expect(disconnect(home).kept).toEqual([]);
    expect(configIn(home)).toEqual(own());
    expect(textIn(home)).toMatch(/# My Hermes[\s\S]*# I like it/);
    expect(readdirSync(home).filter((name) => !name.startsWith("config.yaml"))).toEqual([]);
    expect(planDisconnection(home).changed).toBe(false);
  });

  test("keeps what its user has changed since, names it, and leaves no lane", () => {
    const home = connected();
    const { slack } = configIn(home).platform_toolsets;
    edit(home, {
      "display.skin": "dawn",
      "agent.max_turns": 200,
      "mcp_servers.wiki": { url: "http://wiki/mcp" },
      "mcp_servers.github.timeout": 9,
      "mcp_servers.lane1.timeout": 9,
      "platform_toolsets.slack": ["web", ...slack],
    });

    expect(disconnect(home).kept.sort()).toEqual(["agent.max_turns", "platform_toolsets.slack"]);
    expect(configIn(home)).toEqual({
      ...own(),
      display: { skin: "dawn" },
      agent: { max_turns: 200 },
      mcp_servers: { github: { command: "gh-mcp", timeout: 9 }, wiki: { url: "http://wiki/mcp" } },
      platform_toolsets: { ...own().platform_toolsets, slack: ["web", ...slack.slice(0, -1)] },
    });
  });

  test("gives a model that its user has chosen since neither a lane's key nor the old provider's", () => {
    const home = connected();
    edit(home, { "model.default": "small", "model.base_url": "http://gpu/v1" });

    expect(disconnect(home).kept).toEqual(["model"]);
    expect(configIn(home).model).toEqual({ provider: "custom", default: "small", base_url: "http://gpu/v1" });
  });
});

test("a config that nobody has touched since comes back to the letter", () => {
  const home = today();
  disconnect(home);
  expect(textIn(home)).toBe(OWN);
});

test("a server that was added between two connections is switched on again", () => {
  const home = today();
  edit(home, { "mcp_servers.wiki": { url: "http://wiki/mcp" } });
  expect(configIn(connect(home, { lanes: 1 })).mcp_servers.wiki.enabled).toBe(false);

  disconnect(home);
  expect(configIn(home).mcp_servers).toEqual({ ...own().mcp_servers, wiki: { url: "http://wiki/mcp" } });
});

test("a home that `connect` filled from nothing is left with its user's hooks, and is said to have no model", () => {
  const home = connect(homeWith({ "hooks/mine/HOOK.yaml": "" }));

  expect(disconnect(home).advice).toEqual([expect.stringContaining("no model")]);
  expect([textIn(home), readdirSync(join(home, "hooks"))]).toEqual(["", ["mine"]]);
});

test("what `connect` keeps of the old config is hidden from servers, as the config is", () => {
  const home = connect(today(), { lanes: 1 });
  const holdKey = readdirSync(home, { withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(home, entry.name), "utf8").includes("key-"))
    .map(({ name }) => join(home, name));

  expect(holdKey.length).toBeGreaterThan(2);
  expect(usersFiles(home).secrets).toEqual(expect.arrayContaining(holdKey));
});

test("a damaged record is named, and nothing is changed", () => {
  const home = today();
  writeFileSync(join(home, "propylon-connection.json"), "{");
  expect(() => planDisconnection(home)).toThrow(/propylon-connection.json is damaged/);
});

test("the verb needs no settings, shows no secret, and says what it did", async () => {
  const home = today();
  edit(home, { "agent.max_turns": 200 });
  const run = (...args) =>
    propylon(["disconnect", "hermes", ...args], { cwd: home, env: { HOME: home, HERMES_HOME: home } });

  const before = textIn(home);
  expect((await run("--dry-run")).stdout).toContain("Nothing was changed.");
  expect(textIn(home)).toBe(before);
  const { code, stdout } = await run();
  expect(stdout).toMatch(/\+ +provider: openrouter[\s\S]*keeps your change to agent.max_turns[\s\S]*Restart/);
  expect(stdout).not.toMatch(/sk-or-my|lane-key-|the-api-server-key/);
  expect([code, existsSync(join(home, "hooks"))]).toEqual([0, false]);
});

describe("`check`, of an attached Hermes", () => {
  const JOBS = JSON.stringify({ jobs: [{ enabled: true }, { enabled: false }] });
  const BUSY = { "config.yaml": OWN, ".env": "export TELEGRAM_BOT_TOKEN='1:a'\r\n", "cron/jobs.json": JOBS };

  test.each([
    [{}, BUSY, /^warn: Hermes has chat on telegram and 1 cron job, .* get no model/],
    [{ lanes: 0 }, { "config.yaml": "platforms: { slack: { enabled: true } }" }, /^warn: .*chat on slack,.* no budget/],
    [{ standing: "chat" }, BUSY, /^$/],
    [{}, { ...BUSY, "config.yaml": "platforms: { telegram: { enabled: no } }", "cron/jobs.json": "[]" }, /^$/],
  ])("warns of chat or cron only where there is no `standing`: %j", async (agent, files, warning) => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const findings = await inspectAgent(given({ ...agent, url }), "hermes", { home: homeWith(files) });
    const ofOwnWork = findings.filter(({ text }) => text.startsWith("Hermes has "));
    expect(ofOwnWork.map(({ level, text }) => `${level}: ${text}`).join()).toMatch(warning);
  });
});
