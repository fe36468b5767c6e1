// hermes-mcp's clients, unchanged, against a gateway made from its env file and a real Hermes that is left as it is.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { askAt } from "../identity/sign-in-server.ts";
import { FIXED, flowAt, sentOn } from "../oauth/flow.ts";
import { connectTo } from "../support/clients.ts";
import { attachedHermes, plainConfig } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { serveImported, statusAt } from "./new-user.ts";

const BEARER = "bearer-token-of-hermes-mcp-0123456789";
let model;
let gateway;
let user;
let flow;
let client;
let servedWhileDown;

const signedIn = (token) =>
  connectTo("old", { url: `${gateway.url}/mcp`, headers: { authorization: `Bearer ${token}` } });
const check = async (job_id) => (await client.call("hermes_check", { job_id })).json;
const start = async (prompt, more = {}) =>
  (await client.call("hermes_ask", { prompt, async_mode: true, ...more })).json;

function script({ task, body }) {
  if (task.includes("for ever")) return { text: "Begun", end: "hang" };
  if (task.includes("break")) return { fail: { status: 400, message: "private words of the backend" } };
  if (task.includes("Which number")) return /Remember (\d+)/.exec(JSON.stringify(body.messages))?.[1] ?? "None.";
  return "The answer.";
}

beforeAll(async () => {
  model = await startScriptedModel(script);
  const hermes = await attachedHermes();
  writeFileSync(join(hermes.home, "config.yaml"), stringify(plainConfig(model.url)));
  ({ gateway, user } = await serveImported(({ origin, port }) => ({
    OAUTH_CLIENT_ID: FIXED.client_id,
    OAUTH_CLIENT_SECRET: FIXED.client_secret,
    OAUTH_ISSUER_URL: origin,
    MCP_BEARER_TOKEN: BEARER,
    MCP_ALLOWED_HOSTS: "mcp.example.com",
    HERMES_API_URL: hermes.settings.url,
    HERMES_API_KEY: hermes.settings.api_key,
    BIND_PORT: port,
  })));
  servedWhileDown = await statusAt(gateway, { authorization: `Bearer ${BEARER}` });
  await hermes.start();
  flow = flowAt({ ask: askAt(gateway.url) });
  client = await signedIn(BEARER);
  const answers = async () => expect((await client.call("hermes_ask", { prompt: "Awake?" })).text).toBe("The answer.");
  await vi.waitFor(answers, { timeout: 240_000, interval: 500 });
});

test("it started while Hermes was down, offers the four tools, and passes `doctor`", async () => {
  const { tools } = await client.listTools();
  expect(servedWhileDown).toBe(200);
  expect(tools.map(({ name }) => name).sort()).toEqual([
    "approval_check",
    "hermes_ask",
    "hermes_cancel",
    "hermes_check",
    "hermes_reset",
  ]);
  expect(await user.run("doctor")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^OK +agents.hermes/m) });
});

test("hermes_ask answers in text, and carries a session on", async () => {
  await client.call("hermes_ask", { prompt: "Remember 41", session_id: "s", toolsets: null });
  expect((await client.call("hermes_ask", { prompt: "Which number?", session_id: "s" })).text).toBe("41");
  expect((await client.call("hermes_ask", { prompt: "Which number?" })).text).toBe("None.");
});

test("a failure is a tool error without Hermes's own words, and toolsets are refused rather than ignored", async () => {
  const failed = await client.call("hermes_ask", { prompt: "Now break" });
  expect([failed.isError, failed.text.includes("private words")]).toEqual([true, false]);
  expect((await client.call("hermes_ask", { prompt: "Hi", toolsets: ["todo"] })).json.reason).toBe(
    "limit_unenforceable",
  );
});

test("hermes_check gives an async job's record, and `unknown` for any other id", async () => {
  const accepted = await start("Twelve chars", { session_id: "t" });
  expect(accepted).toEqual({ job_id: expect.any(String), status: "pending" });
  await expect.poll(() => check(accepted.job_id), { timeout: 100_000 }).toMatchObject({ status: "completed" });
  const record = await check(accepted.job_id);
  expect(record).toMatchObject({ prompt_chars: 12, session_id: "t", result: "The answer." });
  expect(Math.abs(record.created_at - Date.now() / 1000)).toBeLessThan(600);
  expect(record.finished_at).toBeGreaterThanOrEqual(record.created_at);

  expect((await client.call("hermes_cancel", { job_id: accepted.job_id })).json).toEqual(record);
  const unknown = await client.call("hermes_check", { job_id: "no-such-job" });
  expect([unknown.json.status, unknown.isError ?? false]).toEqual(["unknown", false]);
});

test("hermes_cancel stops a job for good, and hermes_reset clears the list", async () => {
  const { job_id } = await start("Go on for ever");
  await expect
    .poll(() => model.requests.some(({ task }) => task.includes("for ever")), { timeout: 100_000 })
    .toBe(true);
  expect((await client.call("hermes_cancel", { job_id })).json.status).toBe("cancelled");
  expect((await check(job_id)).status).toBe("cancelled");
  const { cleared, by_status } = (await client.call("hermes_reset")).json;
  expect([cleared > 0, by_status.cancelled, (await check(job_id)).status]).toEqual([true, 1, "unknown"]);
});

test("the static client signs in with no consent page, at a listed scheme, and only with its secret", async () => {
  const redirect_uri = "claude://callback";
  const code = async () => sentOn(await flow.authorize({ ...FIXED, redirect_uri })).code;
  expect((await flow.redeem({ client_id: FIXED.client_id }, await code(), { redirect_uri })).status).toBe(401);
  expect((await flow.redeem(FIXED, await code(), { redirect_uri })).body.expires_in).toBe(3600);
  expect(sentOn(await flow.authorize({ ...FIXED, redirect_uri: "other://callback" })).code).toBeUndefined();
  expect(
    sentOn(await flow.authorize({ ...FIXED, code_challenge: undefined, code_challenge_method: undefined })).code,
  ).toBeUndefined();
  expect((await flow.register()).status).toBeGreaterThanOrEqual(400);
});

test("a foreign Host gets 421, and a listed one is served", async () => {
  const at = (host) => statusAt(gateway, { host, authorization: `Bearer ${BEARER}` });
  expect([await at("other.example.com"), await at("mcp.example.com"), await statusAt(gateway, {})]).toEqual([
    421, 200, 401,
  ]);
});

test("a restart loses neither tokens nor jobs, and both credentials see the same jobs", async () => {
  const { access_token, refresh_token } = await flow.tokens(FIXED);
  const { job_id } = await start("Before the restart");
  await expect.poll(() => check(job_id), { timeout: 100_000 }).toMatchObject({ status: "completed" });
  await gateway.restart();
  expect((await (await signedIn(access_token)).call("hermes_check", { job_id })).json.result).toBe("The answer.");
  const renewed = (await flow.refresh(FIXED, refresh_token)).body;
  expect([typeof renewed.refresh_token, renewed.refresh_token === refresh_token]).toEqual(["string", false]);
});
