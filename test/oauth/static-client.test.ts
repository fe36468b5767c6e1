import { beforeAll, describe, expect, test } from "vitest";
import { bearer, startSignInServer } from "../identity/sign-in-server.ts";
import { CALLBACK, FIXED, flowAt, sentOn, WITH_FIXED } from "./flow.ts";

describe("a static client, as hermes-mcp has one", () => {
  let site, flow;
  const codeFor = async (fields = {}) => sentOn(await flow.authorize({ ...FIXED, ...fields })).code;

  beforeAll(async () => {
    site = await startSignInServer(WITH_FIXED);
    flow = flowAt(site);
  });

  test("gets its code in one redirect, with no consent page and no cookie", async () => {
    const answer = await flow.authorize(FIXED);
    expect(answer.status).toBe(302);
    expect(answer.headers.get("set-cookie")).toBeNull();
    expect(sentOn(answer)).toEqual({ code: expect.any(String), state: "s1", iss: site.url });

    const { body } = await flow.redeem(FIXED, sentOn(answer).code);
    expect(body).toEqual({
      access_token: expect.any(String),
      refresh_token: expect.any(String),
      token_type: "Bearer",
      expires_in: 3600,
      scope: "mcp",
    });
    expect((await site.asCaller(bearer(body.access_token))).body).toEqual({ caller: "phone", actor: "" });
    expect((await site.asOperator(bearer(body.access_token))).status).toBe(401);
  });

  test.each([undefined, "", "wrong"])("gets no token from the URL, its id and the secret %j", async (client_secret) => {
    const { refresh_token } = await flow.tokens(FIXED);
    const before = await site.identity.credentials.list();
    expect(await flow.redeem({ ...FIXED, client_secret }, await codeFor())).toMatchObject({
      status: 401,
      body: { error: "invalid_client" },
    });
    expect((await flow.refresh({ ...FIXED, client_secret }, refresh_token)).status).toBe(401);
    expect(await site.identity.credentials.list()).toEqual(before);
    expect(await site.events("sign_in.failed")).toContainEqual(expect.objectContaining({ reason: "oauth_client" }));
  });

  test("gets no token by any other flow", async () => {
    const implicit = await flow.authorize({ ...FIXED, response_type: "token" });
    expect(implicit.headers.get("location")).toContain("error=unsupported_response_type");
    const direct = await flow.post("/token", { ...FIXED, grant_type: "client_credentials" });
    expect(direct.body.error).toBe("unsupported_grant_type");
  });

  test("may send its secret as Basic", async () => {
    const { refresh_token } = await flow.tokens(FIXED);
    const authorization = `Basic ${btoa(`${FIXED.client_id}:${FIXED.client_secret}`)}`;
    expect((await flow.post("/token", { grant_type: "refresh_token", refresh_token }, { authorization })).status).toBe(
      200,
    );
  });

  test("must use PKCE with S256", async () => {
    for (const fields of [
      { code_challenge: undefined, code_challenge_method: undefined },
      { code_challenge_method: "plain" },
    ])
      expect(sentOn(await flow.authorize({ ...FIXED, ...fields })).error).toBe("invalid_request");
    for (const code_verifier of [undefined, "x".repeat(50)])
      expect((await flow.redeem(FIXED, await codeFor(), { code_verifier })).status).toBe(400);
  });

  test.each([
    "https://claude.ai/api/mcp/auth_callback",
    "http://localhost:6274/cb",
    "http://[::1]:1/",
    "claude://oauth/callback",
    "cursor://anysphere.cursor-mcp/oauth/callback",
  ])("may be sent to %s", async (redirect_uri) => {
    expect(await flow.tokens(FIXED, { redirect_uri })).toHaveProperty("access_token");
  });

  test.each([
    "http://app.example/cb",
    "http://localhost.app.example/",
    "javascript:alert(1)",
    "other://cb",
    "https://claude.ai@app.example/",
    `${CALLBACK}#x`,
    "nonsense",
    undefined,
  ])("is never sent to %s", async (redirect_uri) => {
    const answer = await flow.authorize({ ...FIXED, redirect_uri });
    expect([answer.status, answer.headers.get("location")]).toEqual([400, null]);
  });

  test("is given our one scope whatever it asks for, and never an ID token", async () => {
    const tokens = await flow.tokens(FIXED, { scope: "openid claudeai offline_access", prompt: "consent" });
    expect([tokens.scope, tokens.id_token]).toEqual(["mcp", undefined]);
    const again = await flow.refresh({ ...FIXED, scope: "openid claudeai" }, tokens.refresh_token);
    expect([again.body.scope, again.body.id_token]).toEqual(["mcp", undefined]);
  });

  test("may name this gateway as the resource, and nothing else", async () => {
    for (const resource of [site.url, `${site.url}/`, `${site.url}/mcp`]) {
      const { access_token } = await flow.tokens(FIXED, { resource });
      expect((await site.asCaller(bearer(access_token))).status).toBe(200);
    }
    const resource = "https://other.example/mcp";
    expect(sentOn(await flow.authorize({ ...FIXED, resource })).error).toBe("invalid_target");
    expect((await flow.redeem(FIXED, await codeFor(), { resource })).body.error).toBe("invalid_target");
  });

  test("a code works once, however the requests race", async () => {
    const code = await codeFor();
    const answers = await Promise.all([1, 2, 3, 4].map(() => flow.redeem(FIXED, code)));
    expect(answers.filter(({ status }) => status === 200).length).toBeLessThanOrEqual(1);

    const second = await codeFor();
    const { access_token } = (await flow.redeem(FIXED, second)).body;
    expect((await flow.redeem(FIXED, second)).body.error).toBe("invalid_grant");
    expect((await site.asCaller(bearer(access_token))).status).toBe(401);
  });
});

test("a code lives a minute, and one that is never redeemed leaves nothing behind", async () => {
  const site = await startSignInServer(WITH_FIXED);
  const flow = flowAt(site);
  const { code } = sentOn(await flow.authorize(FIXED));
  site.clock.advance(60_000);
  expect((await flow.redeem(FIXED, code)).body.error).toBe("invalid_grant");
  site.clock.advance(60_000);
  await flow.authorize(FIXED);
  expect(await site.store.read.selectFrom("oauth_records").select("model").execute()).toHaveLength(2);
  expect(await site.entries()).toEqual([]);
});

test("`redirect_uris` holds a static client to those addresses", async () => {
  const fixed = { ...WITH_FIXED.oauth.clients.fixed, redirect_uris: [CALLBACK] };
  const flow = flowAt(await startSignInServer({ oauth: { clients: { fixed } } }));
  expect((await flow.authorize(FIXED)).status).toBe(302);
  expect((await flow.authorize({ ...FIXED, redirect_uri: "https://other.example/callback" })).status).toBe(400);
});

test.each([
  ["its secret changes", { oauth: { clients: { fixed: { secret: "another", caller: "phone" } } } }],
  ["its caller changes", { oauth: { clients: { fixed: { secret: FIXED.client_secret, caller: "laptop" } } } }],
  ["it is removed", { oauth: {} }],
  ["OAuth is switched off", {}],
  ["the gateway's address changes", { ...WITH_FIXED, public_url: "https://moved.example" }],
])("a static client's token ends when %s", async (_, settings) => {
  const site = await startSignInServer(WITH_FIXED);
  const { access_token } = await flowAt(site).tokens(FIXED);
  site.reload(WITH_FIXED);
  expect((await site.asCaller(bearer(access_token))).status).toBe(200);
  site.reload(settings);
  expect((await site.asCaller(bearer(access_token))).status).toBe(401);
});
