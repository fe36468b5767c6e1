import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { planConnection } from "../../src/agents/hermes/connect.ts";
import { inspectAgent } from "../../src/agents/hermes/inspect.ts";
import { openKeys } from "../../src/config/keys.ts";
import { settingsFrom } from "../support/context.ts";
import { freePort, scratchFolder } from "../support/scratch.ts";
import { configIn } from "./rig.ts";

const ATTACHED = { url: "http://hermes.internal:8642", api_key: "the-api-server-key-0123", lanes: 2 };
const THEIRS = `# My Hermes
model: { provider: openrouter, default: big, api_key: sk-or-my-own-provider-key }
fallback_providers: [{ provider: anthropic }]
display: { skin: dusk } # I like it
memory: &switches
  memory_enabled: on
elsewhere: *switches
agent:
auxiliary:
  vision: { provider: gemini, timeout: 5 }
platforms: { zulip: { enabled: true } }
mcp_servers:
  github: { command: gh-mcp }
  lane9: { url: "http://old/lanes/9/mcp" }
`;

function given(agent = ATTACHED, more = {}) {
  const models = { default: { backends: [{ url: "http://127.0.0.1:1/v1", model: "m", price: "free" }] } };
  const settings = settingsFrom({ secret_key: "k".repeat(32), models, agents: { hermes: agent }, ...more });
  return { settings, keys: openKeys(settings) };
}

function homeWith(text) {
  const home = scratchFolder();
  writeFileSync(join(home, "config.yaml"), text);
  return home;
}

describe("connecting an attached Hermes", () => {
  test("switches its memory provider off too, and all of its memory back on once `toolsets` has it", () => {
    const memory = { provider: "honcho", memory_enabled: true, user_profile_enabled: false };
    const home = homeWith(JSON.stringify({ memory }));
    const connect = (toolsets) => {
      const plan = planConnection(given({ ...ATTACHED, toolsets }), "hermes", home);
      plan.apply();
      return plan;
    };

    expect(connect(["todo"]).switchedOff).toContain("its memory provider, honcho");
    expect(configIn(home).memory).toEqual({ memory_enabled: false, user_profile_enabled: false, nudge_interval: 0 });
    connect(["delegation"]);
    connect(["memory"]);
    expect(configIn(home).memory).toEqual({ ...memory, nudge_interval: 0 });
    expect(connect(["memory"]).changed).toBe(false);
  });

  test("shows the change without a secret, says what it switches off, and writes nothing", () => {
    const home = homeWith(THEIRS);
    const { diff, switchedOff } = planConnection(given(), "hermes", home);

    expect(diff).toContain("/lanes/2/v1");
    expect(diff).not.toMatch(/sk-or-my|lane-key-|the-api-server-key/);
    for (const loss of ["fallback providers", "MCP server github", "auxiliary.vision", "its memory", "every toolset"])
      expect(switchedOff.join("\n")).toContain(loss);
    expect(readdirSync(home)).toEqual(["config.yaml"]);
  });

  test.each([
    ["a clean file", THEIRS],
    ["a BOM and CRLF", `\ufeff${THEIRS.replaceAll("\n", "\r\n")}`],
  ])("keeps a backup, the comments and whatever is not in the way, from %s", (_, text) => {
    const home = homeWith(text);
    const { backup } = planConnection(given(), "hermes", home).apply();
    const config = configIn(home);

    expect(readFileSync(backup, "utf8")).toBe(text);
    expect(readFileSync(join(home, "config.yaml"), "utf8")).toMatch(/# My Hermes[\s\S]*# I like it/);
    expect(statSync(join(home, "config.yaml")).mode & 0o077).toBe(0);
    expect(config).toMatchObject({
      display: { skin: "dusk" },
      memory: { memory_enabled: false },
      elsewhere: { memory_enabled: true },
      tools: { tool_search: { enabled: "off" } },
      platform_toolsets: {
        api_server: ["todo", "delegation", "lane1", "lane2"],
        zulip: ["todo", "delegation", "lane0"],
      },
      mcp_servers: { github: { command: "gh-mcp", enabled: false } },
    });
    expect(config.auxiliary.vision).toEqual({ timeout: 5 });
    expect(config.fallback_providers).toBeUndefined();
    expect(Object.keys(config.mcp_servers)).toEqual(["github", "lane0", "lane1", "lane2"]);
  });

  test("edits the block that Hermes reads, where a file has two of one name", () => {
    const home = homeWith('approvals: { mode: smart }\napprovals: { mode: "off", timeout: 9 }\n');
    planConnection(given(), "hermes", home).apply();

    expect(configIn(home).approvals).toEqual({ mode: "manual", timeout: 9 });
  });

  test("changes nothing the second time, and never writes over the first backup", () => {
    const home = homeWith(THEIRS);
    const first = planConnection(given(), "hermes", home).apply();

    expect(planConnection(given(), "hermes", home)).toMatchObject({ changed: false, diff: "", switchedOff: [] });
    const second = planConnection(given({ ...ATTACHED, lanes: 1 }), "hermes", home).apply();
    expect(second.backup).not.toBe(first.backup);
    expect(readFileSync(first.backup, "utf8")).toBe(THEIRS);
  });

  test("gives an empty home a whole config, for a Hermes in another pod", () => {
    const home = join(scratchFolder(), "new");
    const { backup } = planConnection(given(ATTACHED, { agent_url: "http://propylon:8766" }), "hermes", home).apply();

    expect(backup).toBeUndefined();
    expect(configIn(home).platforms.api_server.extra).toMatchObject({
      host: "0.0.0.0",
      port: 8642,
      key: ATTACHED.api_key,
      model_routes: { lane2: { base_url: "http://propylon:8766/lanes/2/v1" } },
    });
    expect(existsSync(join(home, "hooks/propylon/handler.py"))).toBe(true);
  });

  test.each(["", "{}", "platforms: {}"])("writes a setting a line into the config %j", (text) => {
    const home = homeWith(text);
    planConnection(given(), "hermes", home).apply();

    expect(readFileSync(join(home, "config.yaml"), "utf8")).toContain("platforms:\n  api_server:\n");
  });

  test.each([
    ["a config that does not parse", ATTACHED, "model: [secret-value", /not a YAML mapping \(line 1\)\. Nothing/],
    ["a config that is a list", ATTACHED, "- a", /not a YAML mapping/],
    [
      "a provider that a merge would bring back",
      ATTACHED,
      "x: &x { provider: nous }\ndelegation: { <<: *x }",
      /remove delegation\.provider/,
    ],
    ["a managed agent", {}, THEIRS, /is managed/],
    ["an agent without lanes", { url: ATTACHED.url }, THEIRS, /has no lanes/],
  ])("refuses %s", (_, agent, text, message) => {
    expect(() => planConnection(given(agent), "hermes", homeWith(text))).toThrow(message);
  });

  test("does not write over an edit that was made while the change was shown", () => {
    const home = homeWith(THEIRS);
    const connection = planConnection(given(), "hermes", home);
    writeFileSync(join(home, "config.yaml"), "edited: true\n");

    expect(connection.apply).toThrow(/has changed/);
    expect(configIn(home)).toEqual({ edited: true });
  });
});

describe("inspecting an agent", () => {
  const said = async (...args) =>
    (await inspectAgent(...args)).map(({ level, text }) => `${level}: ${text}`).join("\n");
  const command = process.execPath;

  test("finds nothing to warn of in the default toolsets on lanes", async () => {
    expect(await said(given({ command, sandbox: false }), "hermes")).toBe(
      `ok: Managed: ${command}.\nok: Its jobs have no sandboxes, and share one Hermes on 4 lanes. It has \`sandbox: false\`.`,
    );
  });

  test("warns of tools on Hermes's host, unless they are sandboxed", async () => {
    const toolsets = ["terminal", "file"];
    expect(await said(given({ command, toolsets, sandbox: false }), "hermes")).toMatch(
      /warn: .*terminal, file acts on Hermes's host/,
    );
    expect(
      await said(given({ command, toolsets, sandbox: false, config: { terminal: { backend: "docker" } } }), "hermes"),
    ).not.toMatch(/warn/);
  });

  test("names a missing program, a provider's key and config that is ignored", async () => {
    const agent = {
      command: "./nowhere",
      env: { OPENROUTER_API_KEY: "x" },
      config: { fallback_model: { model: "m" } },
    };
    expect(await said(given(agent), "hermes")).toMatch(
      /fail: .*not found[\s\S]*OPENROUTER_API_KEY[\s\S]*fallback_model/,
    );
  });

  test("tells a Hermes that is down from one whose config goes around us", async () => {
    const agent = { ...ATTACHED, url: `http://127.0.0.1:${await freePort()}` };
    const [down, ...rest] = await inspectAgent(given(agent), "hermes", { home: homeWith(THEIRS) });

    expect(down).toMatchObject({ level: "fail", unreachable: true });
    expect(rest.map(({ text }) => text).join("\n")).toMatch(/MCP server github[\s\S]*fallback providers/);
  });
});

test.each([
  [{ standing: "chat", env: { MATRIX_HOMESERVER: "https://m" } }, /MATRIX_ALLOWED_USERS/],
  [
    { standing: "chat", env: { MATRIX_HOMESERVER: "https://m", MATRIX_ALLOWED_USERS: "@a:m, *" } },
    /MATRIX_ALLOWED_USERS/,
  ],
  [{ env: { MATRIX_HOMESERVER: "https://m", MATRIX_ALLOWED_USERS: "@a:m" } }, /no `standing`/],
])("a managed Hermes on Matrix needs a list of users and a caller: %j", (agent, message) => {
  expect(() => given(agent, { callers: { chat: {} } })).toThrow(message);
});
