import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { createGuard } from "../../src/http/guard.ts";
import { OAUTH_TOKEN_LENGTH } from "../../src/identity/credential.ts";
import { settingsFrom } from "../support/context.ts";
import { tokenOf } from "../support/gateway.ts";
import { ADMIN, bearer, startSignInServer } from "./sign-in-server.ts";

describe("a token in the settings", () => {
  let site;
  beforeAll(async () => {
    const many = Array.from({ length: 1000 }, (_, index) => [`c${index}`, { token: tokenOf(`c${index}`) }]);
    const speaker = { token: tokenOf("speaker"), actors: ["family-*"] };
    site = await startSignInServer({ callers: { ...Object.fromEntries(many), speaker } });
  });

  test("names its caller among a thousand, or its operator, and is never both", async () => {
    expect((await site.asCaller(bearer(tokenOf("c999")))).body).toEqual({ caller: "c999", actor: "" });
    expect((await site.asOperator({ authorization: `bearer  ${tokenOf("admin")}` })).body).toEqual(ADMIN);
    expect((await site.asCaller(bearer(tokenOf("admin")))).status).toBe(401);
    expect((await site.asOperator(bearer(tokenOf("c999")))).status).toBe(401);
  });

  test.each([
    "",
    "Bearer",
    `Basic ${tokenOf("c1")}`,
    tokenOf("c1"),
    `Bearer ${tokenOf("c1")}0`,
    `Bearer ${tokenOf("c1").slice(0, -1)}`,
  ])("is not %j", async (authorization) => {
    expect((await site.asCaller({ authorization })).status).toBe(401);
  });

  test("an operator's request from loopback with no credential gets 401, whatever it says of itself", async () => {
    const claims = { "x-forwarded-for": "127.0.0.1", "cf-access-authenticated-user-email": "kim@example.com" };
    expect((await site.asOperator(claims)).status).toBe(401);
  });

  test.each([
    ["speaker", "family-ana", 200],
    ["speaker", undefined, 403],
    ["speaker", "", 403],
    ["speaker", "guest", 403],
    ["speaker", "family-ana, guest", 403],
    ["speaker", `family-${"x".repeat(200)}`, 403],
    ["c1", "family-ana", 403],
    ["stranger", "family-ana", 401],
  ])("%s acting for %j gets %i", async (caller, actor, status) => {
    const named = actor === undefined ? {} : { "x-agentkeys-actor": actor };
    const answer = await site.asCaller({ ...bearer(tokenOf(caller)), ...named });
    expect(answer).toMatchObject({ status, body: status === 200 ? { caller, actor } : {} });
  });
});

describe("an issued token", () => {
  test("ends on every replica the moment it is revoked, and its neighbour goes on", async () => {
    const one = await startSignInServer();
    const other = await startSignInServer({}, { folder: one.folder });
    const [lost, kept] = [await one.issue("phone"), await one.issue("phone")];
    expect((await other.asCaller(bearer(lost.token))).body.caller).toBe("phone");
    await one.identity.credentials.revoke(lost.credential.id, ADMIN);
    expect(await other.asCaller(bearer(lost.token))).toMatchObject({
      status: 401,
      body: { error: { message: expect.stringContaining("revoked") } },
    });
    expect((await other.asCaller(bearer(kept.token))).status).toBe(200);
  });

  test("ends with its time, or with its holder, and does not pass to a namesake on the other side", async () => {
    const site = await startSignInServer();
    const [brief, lasting] = [await site.issue("laptop", { lifeMs: 1000 }), await site.issue("phone")];
    site.clock.advance(1000);
    site.reload({ callers: { laptop: {} }, operators: { phone: { role: "admin" } } });
    for (const { token } of [brief, lasting]) expect((await site.asCaller(bearer(token))).status).toBe(401);
    expect((await site.asOperator(bearer(lasting.token))).status).toBe(401);
    expect((await site.identity.credentials.list()).map(({ state }) => state).sort()).toEqual(["expired", "orphaned"]);
  });

  test("has its first use saved at once, and later ones once a minute", async () => {
    const site = await startSignInServer();
    const { token } = await site.issue("phone");
    const saved = async () =>
      (await site.store.read.selectFrom("credential_uses").selectAll().execute())[0]?.last_used_at;
    const first = site.clock.now();
    await site.asCaller(bearer(token));
    await expect.poll(saved).toBe(first);

    site.clock.advance(1000);
    await site.asCaller(bearer(token));
    await site.log.commit(async () => {});
    expect(await saved()).toBe(first);
    site.clock.advance(60_000);
    await expect.poll(saved).toBe(first + 1000);
  });
});

test("a flood of guesses is throttled, takes two entries, and locks nobody out", async () => {
  const site = await startSignInServer({ oauth: {} });
  const revoked = await site.issue("phone");
  await site.identity.credentials.revoke(revoked.credential.id, ADMIN);
  const statuses = [];
  for (let guess = 0; guess < 200; guess++) statuses.push((await site.asCaller(bearer(`guess-${guess}`))).status);
  expect(statuses).toEqual([...Array(60).fill(401), ...Array(140).fill(429)]);

  expect((await site.asCaller(bearer(tokenOf("phone")))).status).toBe(200);
  expect((await site.asOperator(bearer(tokenOf("admin")))).status).toBe(200);
  // An OAuth client needs its 401: to begin, and to refresh a token that has been swept away.
  expect((await site.asCaller({})).status).toBe(401);
  expect((await site.asCaller(bearer("x".repeat(OAUTH_TOKEN_LENGTH)))).status).toBe(401);
  expect((await site.asCaller(bearer(revoked.token))).status).toBe(401);

  site.clock.advance(60_000);
  await expect
    .poll(() => site.events("sign_in.failed"))
    .toMatchObject([
      { reason: "unknown_token", count: 1 },
      { reason: "token_revoked", count: 1 },
      { reason: "repeated", count: 200 },
    ]);
  expect(JSON.stringify(await site.entries())).not.toContain("guess-");
  expect((await site.asCaller(bearer("guess"))).status).toBe(401);
});

describe("the guard", () => {
  const guard = createGuard({
    settings: new LiveSettings(
      settingsFrom({
        listen: "0.0.0.0:8765",
        public_url: "https://MCP.example.com/mcp",
        allowed_hosts: ["propylon", "*.lan.example", "exact.example:8443", "any.example:*"],
        allowed_origins: ["https://App.example/"],
      }),
    ),
  });
  function statusOf(host, origin = undefined) {
    try {
      guard({ headers: { host, origin }, socket: { localAddress: "::ffff:192.0.2.7" } });
      return 200;
    } catch (error) {
      return error.httpStatus;
    }
  }

  test.each([
    "localhost",
    "127.0.0.1:1",
    "[::1]:8765",
    "mcp.example.com",
    "MCP.example.com.:443",
    "propylon:8765",
    "a.lan.example",
    "exact.example:8443",
    "any.example:1",
    "192.0.2.7:8765",
  ])("lets the host %s in", (host) => expect(statusOf(host)).toBe(200));

  test.each([
    undefined,
    "",
    "evil.example",
    "localhost.evil.example",
    "127.0.0.1.evil.example",
    "mcp.example.com@evil.example",
    "evil.example/.lan.example",
    "exact.example:1",
    "192.0.2.8",
  ])("answers the host %j with 421", (host) => expect(statusOf(host)).toBe(421));

  test.each([
    ["http://localhost:8765", 200],
    ["https://mcp.example.com", 200],
    ["https://app.example", 200],
    ["http://localhost:3000", 403],
    ["http://mcp.example.com", 403],
    ["https://app.example.evil.example", 403],
    ["null", 403],
    ["", 403],
  ])("answers the origin %j with %i", (origin, status) => expect(statusOf("localhost:8765", origin)).toBe(status));

  test("never admits a host under a stranger's domain, whatever comes before it", () => {
    const piece = fc.constantFrom("localhost", "127.0.0.1", "[::1]", "mcp.example.com", ".lan.example", ...".:@/#, ");
    const refused = (pieces) => statusOf(`${pieces.join("")}.evil.example`) === 421;
    fc.assert(fc.property(fc.array(piece), refused), { seed: 1, numRuns: 1000 });
  });
});
