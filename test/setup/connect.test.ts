import { execFileSync } from "node:child_process";
import { beforeAll, expect, test } from "vitest";
import { parseEnvFile } from "../../src/config/env-file.ts";
import { firstSteps } from "../../src/setup/first-steps.ts";
import { connectTo } from "../support/clients.ts";
import { settingsFrom } from "../support/context.ts";
import { propylon, startGateway, tokenOf } from "../support/gateway.ts";
import { newUser } from "./new-user.ts";

const AWKWARD = `it's-"a"-$(token)-\`with\`-\\-everything-0123456789`;
let gateway;
const connect = async (...args) => (await gateway.cli(["connect", ...args, "--json"])).json();

beforeAll(async () => {
  const xiaozhi = { tools: ["health"], actors: ["family-*"], errors_as_results: true, limits: { wait_seconds: 8 } };
  gateway = await startGateway({ callers: { laptop: { tools: ["ask"], token: AWKWARD }, xiaozhi } });
});

async function toolsBehind({ snippet }) {
  const { url, headers } = JSON.parse(snippet).mcpServers.propylon;
  return (await (await connectTo("old", { url, headers })).listTools()).tools.map(({ name }) => name);
}

test("the snippets for Cursor and xiaozhi work as they are printed", async () => {
  expect(await toolsBehind(await connect("cursor"))).toContain("ask");
  const xiaozhi = await connect("xiaozhi", "--actor", "family-kim");
  expect(await toolsBehind(xiaozhi)).toContain("health");
  expect(xiaozhi.snippet).toContain('"transport": "streamable-http"');
  expect(xiaozhi.steps).toHaveLength(1);
});

test("the entry for a client that starts a program works from any folder, with nothing on the PATH", async () => {
  const { snippet } = await connect("stdio", "--as", "xiaozhi", "--actor", "family-kim");
  const { command, args, env } = JSON.parse(snippet).mcpServers.propylon;
  const input = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n';
  const { result } = JSON.parse(execFileSync(command, args, { env, input, cwd: "/", encoding: "utf8" }));
  expect(result.tools.map(({ name }) => name)).toContain("health");
});

test("a caller that does not suit xiaozhi is told what to change", async () => {
  expect((await connect("xiaozhi", "--as", "laptop")).steps.join()).toMatch(/wait_seconds to 8.*errors_as_results/);
});

test("a token stays text in Claude Code's command and in Codex's TOML", async () => {
  const words = execFileSync("sh", ["-c", `claude() { printf '%s\\n' "$@"; }; ${(await connect("claude")).snippet}`], {
    encoding: "utf8",
  });
  expect(words).toContain("--scope\nuser\n");
  expect(words.split("\n").slice(-4, -1)).toEqual([
    `${gateway.url}/mcp`,
    "--header",
    `Authorization: Bearer ${AWKWARD}`,
  ]);
  expect((await connect("codex")).snippet).toContain(
    `http_headers = { "Authorization" = ${JSON.stringify(`Bearer ${AWKWARD}`)} }`,
  );
});

test("ChatGPT is shown no token, and is told what the gateway lacks", async () => {
  const { stdout } = await gateway.cli(["connect", "chatgpt"]);
  expect(stdout).toMatch(/public_url[\s\S]*oauth: \{\}/);
  expect(stdout).not.toContain("everything");
});

test("an unknown host, caller or actor is a usage error that says what would do", async () => {
  for (const [args, hint] of [
    [["vim"], "cursor"],
    [["cursor", "--as", "nobody"], "laptop, xiaozhi"],
    [["xiaozhi", "--actor", "stranger"], "callers.xiaozhi.actors"],
  ])
    expect(await gateway.cli(["connect", ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(hint) });
});

test("connect hermes shows the change and what it switches off, and keeps a backup", async () => {
  const user = await newUser();
  const theirs = "model: { default: theirs }\nfallback_providers: [{ provider: openrouter }]\n";
  user.save(".hermes/config.yaml", theirs);
  user.save("propylon.yaml", "version: 1\nagents: { hermes: { url: 'http://127.0.0.1:1', lanes: 1 } }\n");

  expect((await user.run("connect", "hermes", "--dry-run")).stdout).toMatch(
    /^\+.*lane1[\s\S]*It switches off .*fallback/m,
  );
  expect(user.read(".hermes/config.yaml")).toBe(theirs);
  expect((await user.run("connect", "hermes", "--yes", "--json")).json().state).toBe("connected");
  expect(user.read(".hermes/config.yaml.before-propylon")).toBe(theirs);
  expect((await user.run("connect", "hermes", "--json")).json().state).toBe("unchanged");
});

test("serve's snippet holds the token at a terminal, and never in a log", () => {
  const settings = settingsFrom({ callers: { me: { token: tokenOf("me") } }, agents: { hermes: {} } });
  expect(firstSteps(settings, { atTerminal: true }).join()).toContain(tokenOf("me"));
  expect(firstSteps(settings, { atTerminal: false }).join()).toContain("Bearer TOKEN");
});

test("serve names a missing model only where the agent's health does not", () => {
  const agents = { managed: {}, attached: { url: "http://127.0.0.1:1", lanes: 1 } };
  expect(firstSteps(settingsFrom({ agents }), { atTerminal: false })).toEqual([
    expect.stringMatching(/^The agent attached has no model. Add models.default/),
  ]);
});

test("mint-client and mint-bearer-token print lines for an env file, new each time", async () => {
  const mint = async (verb) => Object.fromEntries(parseEnvFile((await propylon([verb])).stdout, verb));
  const [client, one, other] = await Promise.all(["mint-client", "mint-bearer-token", "mint-bearer-token"].map(mint));
  expect(client).toEqual({
    OAUTH_CLIENT_ID: expect.any(String),
    OAUTH_CLIENT_SECRET: expect.stringMatching(/^\w{64}$/),
  });
  expect(one.MCP_BEARER_TOKEN).toMatch(/^\w{64}$/);
  expect(one).not.toEqual(other);
});
