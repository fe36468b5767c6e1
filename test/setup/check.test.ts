import { existsSync } from "node:fs";
import { join } from "node:path";
import { exportJWK, generateKeyPair } from "jose";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { envText, jsonServer, newUser } from "./new-user.ts";

const failing = (status) => (_body, response) => Object.assign(response, { statusCode: status }) && {};
const down = (path) => jsonServer({ [path]: failing(503) });
const people = { callers: { phone: { tools: ["ask"] } }, operators: { admin: { role: "admin" } } };

/** Its `listen` is held by a server of the test's, which drops every connection as a closed port would. */
async function check(settings, ...args) {
  const user = await newUser();
  const { host } = new URL(await jsonServer({ "/api/status": (_body, response) => void response.destroy() }));
  user.save(
    "propylon.yaml",
    typeof settings === "string" ? settings : stringify({ version: 1, listen: host, ...people, ...settings }),
  );
  const { code, stdout } = await user.run("check", ...args);
  return { code, stdout, lines: stdout.trimEnd().split("\n"), user };
}

async function accessKeys() {
  const key = await exportJWK((await generateKeyPair("RS256")).publicKey);
  return {
    team_domain: "team.example",
    aud: "tag",
    certs_url: `${await jsonServer({ "/certs": { keys: [{ ...key, kid: "k" }] } })}/certs`,
  };
}

test("a sound set-up passes with one line a finding, calls no model and writes nothing", async () => {
  const [model, pages] = [
    await startScriptedModel(),
    await startUpstream({ look: readTool(() => ""), publish: () => "" }),
  ];
  const { code, lines, user } = await check({
    models: model.models(),
    servers: { pages: pages.entry },
    access: await accessKeys(),
  });
  expect(lines.map((line) => line.split(":", 1)[0])).toEqual([
    "OK   settings",
    "OK   store",
    "OK   access",
    "OK   models.default",
    "OK   servers.pages",
    "SKIP agents",
    "SKIP gateway",
  ]);
  expect(lines[4]).toContain("2 tools, 1 of them read-only");
  expect([code, model.requests, pages.calls, existsSync(join(user.home, "data"))]).toEqual([0, [], [], false]);
});

test("bad settings exit 2, with a line for each problem", async () => {
  const { code, lines } = await check("version: 1\nlisen: 1\ncallers: { a: { token: short } }\n");
  expect(code).toBe(2);
  expect(lines.toSorted()).toEqual([
    expect.stringMatching(/^FAIL .*:2: lisen .*"listen"/),
    expect.stringMatching(/^FAIL .*:3: callers.a.token/),
  ]);
  expect(await check({ rules: [{ when: "args.path ==", then: "deny" }] })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("rules[0].when"),
  });
});

test("a model with no price exits 2, keys that cannot be had 3, and a service that is down 4, in that order", async () => {
  const kanban = { url: await down("/api/plugins/kanban/boards"), boards: ["ops"] };
  const access = { team_domain: "team.example", aud: "tag", certs_url: `${await down("/certs")}/certs` };
  const models = (await startScriptedModel()).models({ price: undefined });
  const all = await check({ kanban, access, models });
  expect(all.lines.filter((line) => line.startsWith("FAIL"))).toHaveLength(3);
  expect([all.code, (await check({ kanban, access })).code, (await check({ kanban })).code]).toEqual([2, 3, 4]);
});

test("an agent that is down is a warning behind `ask`, and a failure where callers delegate to it", async () => {
  const url = await jsonServer(new Proxy({}, { get: () => failing(503) }));
  const agents = { hermes: { url, api_key: "key-of-hermes-0123" } };
  expect(await check({ agents })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^WARN agents.hermes: .*work without it/m),
  });
  expect((await check({ agents, callers: { phone: { tools: ["hermes_*"] } } })).code).toBe(4);
});

test("each backend and server gets its own line, with its fix and none of its secrets", async () => {
  const model = await startScriptedModel();
  const refusing = `${await jsonServer({ "/v1/models": failing(401) })}/v1`;
  const [locked, plain] = [
    await startUpstream({}, { token: "the-right-token" }),
    await startUpstream({ list: () => "" }),
  ];
  const { code, stdout } = await check(
    {
      models: {
        default: {
          backends: [model.backend({ url: refusing, api_key: "the-wrong-key" }), model.backend({ model: "misspelt" })],
        },
      },
      servers: {
        locked: { url: `${locked.url}?token=the-wrong-token` },
        plain: { ...plain.entry, price: { plain_list: 1 } },
      },
    },
    "--json",
  );
  const line = (id, state, text) => ({ id, state, text: expect.stringMatching(text) });
  expect(JSON.parse(stdout)).toEqual(
    expect.arrayContaining([
      line("models.default", "warn", /401.*`api_key`/),
      line("models.default", "warn", /does not list that model.*scripted/),
      line("servers.locked", "fail", /401/),
      line("servers.plain", "warn", /`read_only`/),
      line("servers.plain", "warn", /`price` names plain_list/),
    ]),
  );
  expect([code, stdout.includes("the-wrong")]).toEqual([4, false]);
});

test("it names the ways around the gateway that a managed Hermes was given", async () => {
  const hermes = {
    command: process.execPath,
    toolsets: ["terminal"],
    env: { OPENROUTER_API_KEY: "key-of-a-provider" },
    config: { fallback_providers: [{ provider: "openrouter" }], mcp_servers: { direct: { command: "x" } } },
  };
  const { stdout } = await check({ agents: { hermes } });
  for (const way of ["terminal", "OPENROUTER_API_KEY", "fallback_providers", "mcp_servers.direct"])
    expect(stdout).toMatch(new RegExp(`^WARN agents.hermes: .*${way}`, "m"));
});

test("--env-file supplies the settings' variables, or with no settings tries a replaced tool's file", async () => {
  const user = await newUser();
  const { port, host } = new URL(await jsonServer());
  user.save(
    "old.env",
    envText({
      MCP_BEARER_TOKEN: tokenOf("phone"),
      HERMES_API_KEY: "key-of-hermes-0123",
      HERMES_API_URL: `http://${host}`,
      BIND_PORT: port,
    }),
  );
  const tried = await user.run("doctor", "--env-file", "old.env");
  expect(tried.stdout).toMatch(
    /^OK +settings: .*hermes-mcp[\s\S]*^FAIL agents.hermes[\s\S]*^WARN gateway: Another program/m,
  );
  expect([tried.code, existsSync(user.file)]).toEqual([4, false]);

  user.save("propylon.yaml", `version: 1\nlisten: ${host}\ncallers: { phone: { token: "\${MCP_BEARER_TOKEN}" } }\n`);
  expect([(await user.run("check")).code, (await user.run("check", "--env-file", "old.env")).code]).toEqual([2, 0]);
  user.save("broken.env", "NO_EQUALS_SIGN\n");
  expect(await user.run("check", "--env-file", "broken.env")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("broken.env:1"),
  });
});

test("against a running gateway it tries the public URL, and names a token that was never used", async () => {
  const gateway = await startGateway({ callers: people.callers }, { start: false });
  gateway.write({ callers: people.callers, public_url: gateway.url, oauth: {} });
  await gateway.start();
  await gateway.cli(["tokens", "create", "phone"]);
  const { code, stdout } = await gateway.cli(["check"]);
  expect(stdout).toMatch(/^OK +gateway: .*OAuth's discovery/m);
  expect(stdout).toMatch(/^WARN gateway: .*never used.*Cloudflare's bot rules/m);
  expect(code).toBe(0);
});

test("against a running gateway it names a rule for a tool that does not exist, and a Hermes that will not start", async () => {
  const [model, pages] = [await startScriptedModel(), await startUpstream({ "site.delete": () => "" })];
  const gateway = await startGateway({
    models: model.models(),
    agents: { hermes: { command: "/bin/false" } },
    servers: { pages: pages.entry },
    callers: { phone: { tools: ["hermes_*"], job_tools: ["terminal"] } },
    rules: [
      { tools: ["pages_site.delete", "hermes_ask", "term*", "web_search", "dangerous_command"], then: "deny" },
      { tools: ["site_delete"], then: "deny" },
    ],
  });
  const { stdout } = await gateway.cli(["check"]);
  expect(stdout.match(/^WARN gateway: [^,:]*/gm)).toEqual([
    "WARN gateway: The agent hermes is down",
    "WARN gateway: rules[1] names site_delete",
  ]);
  expect((await gateway.cli(["explain", "pages_site_delete"])).stdout).toBe(
    "deny: callers.phone.tools does not cover it.\n",
  );
});

test("an OIDC provider that cannot be had exits 3, and a database that is no PostgreSQL 4", async () => {
  const routes = {};
  const issuer = await jsonServer(routes);
  const settings = {
    database: `postgres://propylon:the-password@${new URL(issuer).host}/none`,
    secret_key: tokenOf("key"),
    oidc: { issuer, client_id: "id", client_secret: "the-secret" },
  };
  const failed = await check(settings);
  expect(failed.stdout).toMatch(/^FAIL store: PostgreSQL cannot be used[\s\S]*^FAIL oidc: /m);
  expect([failed.code, failed.stdout.includes("the-password")]).toEqual([3, false]);

  routes["/.well-known/openid-configuration"] = {
    issuer,
    authorization_endpoint: `${issuer}/auth`,
    jwks_uri: `${issuer}/keys`,
  };
  routes["/keys"] = { keys: [await exportJWK((await generateKeyPair("RS256")).publicKey)] };
  expect(await check(settings)).toMatchObject({ code: 4, stdout: expect.stringMatching(/^OK +oidc: /m) });
});

test("an agent with no model fails, and so does a dead one that a caller delegates to by a dotted name", async () => {
  const modelless = await check({ agents: { hermes: {} } });
  expect(modelless).toMatchObject({ code: 2, stdout: expect.stringContaining("FAIL agents.hermes: It has no model") });

  const agents = { hermes: { url: await down("/v1/models") } };
  expect((await check({ agents, callers: { phone: { tools: ["hermes.execute_task"] } } })).code).toBe(4);
});
