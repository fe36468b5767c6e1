import { createServer } from "node:http";
import { exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { probeAccessKeys } from "../../src/identity/probes.ts";
import { tokenOf } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { ADMIN, bearer, startSignInServer } from "./sign-in-server.ts";

const pairs = { old: await generateKeyPair("RS256"), new: await generateKeyPair("RS256") };
const header = (jwt) => ({ "cf-access-jwt-assertion": jwt });
const SERVICE = { sub: "", common_name: "speaker.access" };

/** A gateway behind a stand-in for Cloudflare, which publishes `team.published` and signs as its documentation says. */
async function behindAccess(callers = {}) {
  const team = { published: ["old"], fetches: 0, down: false };
  const server = createServer(async (_, response) => {
    team.fetches++;
    const keys = await Promise.all(
      team.published.map(async (kid) => ({ ...(await exportJWK(pairs[kid].publicKey)), kid })),
    );
    response.writeHead(team.down ? 502 : 200).end(JSON.stringify({ keys }));
  });
  const access = { team_domain: "https://team.example/", aud: "our-tag", certs_url: await listenOnLoopback(server) };
  const speaker = { access: ["speaker.access", "Lee@example.com"] };
  const site = await startSignInServer({
    access,
    oauth: {},
    callers: { phone: { token: tokenOf("phone") }, ...callers, speaker },
  });
  const claims = (fields) => ({
    iss: "https://team.example",
    aud: ["our-tag"],
    exp: site.clock.now() / 1000 + 600,
    ...fields,
  });
  const signed = async (fields, kid = "old", key = pairs[kid].privateKey, alg = "RS256") =>
    header(await new SignJWT(claims(fields)).setProtectedHeader({ alg, kid }).sign(key));
  const statusOf = async (kid = "old") => (await site.asCaller(await signed(SERVICE, kid))).status;
  return { ...site, team, claims, signed, statusOf };
}

describe("behind Cloudflare Access", () => {
  let site;
  beforeAll(async () => {
    site = await behindAccess({ guests: { access: ["*.access", "*@example.com"] } });
  });

  test("a service token is known by its name and a person by their email, and a name beats a wildcard", async () => {
    for (const who of [SERVICE, { sub: "1", email: "lee@EXAMPLE.com" }])
      expect((await site.asCaller(await site.signed(who))).body).toEqual({ caller: "speaker", actor: "" });
  });

  test("two service tokens with an empty sub are two identities, and neither is an operator", async () => {
    for (const common_name of ["one.access", "two.access", "kim@example.com"]) {
      const headers = await site.signed({ sub: "", common_name });
      expect((await site.asCaller(headers)).body).toEqual({ caller: "guests", actor: common_name });
      expect((await site.asOperator(headers)).status).toBe(401);
    }
  });

  test("an operator is no caller, even where a wildcard would admit them", async () => {
    const headers = await site.signed({ email: "kim@example.com" });
    expect((await site.asOperator(headers, "POST")).body).toEqual(ADMIN);
    expect((await site.asCaller(headers)).status).toBe(401);
    expect((await site.asOperator(await site.signed({ email: "\u212Aim@example.com" }))).status).toBe(401);
  });

  test("another site cannot ride on an operator's Access cookie", async () => {
    const headers = { ...(await site.signed({ email: "kim@example.com" })), "sec-fetch-site": "cross-site" };
    expect((await site.asOperator(headers, "POST")).status).toBe(403);
  });

  test("a bearer of ours decides, and one that is not ours is passed over", async () => {
    const headers = await site.signed(SERVICE);
    const revoked = await site.issue("phone");
    await site.identity.credentials.revoke(revoked.credential.id, ADMIN);
    expect((await site.asCaller({ ...headers, ...bearer(tokenOf("phone")) })).body.caller).toBe("phone");
    expect((await site.asCaller({ ...headers, ...bearer(revoked.token) })).status).toBe(401);
    expect((await site.asCaller({ ...headers, ...bearer("cloudflares-own") })).body.caller).toBe("speaker");
  });

  test.each([
    ["another audience", { aud: ["their-tag"] }],
    ["no audience", { aud: undefined }],
    ["another issuer", { iss: "https://other.example" }],
    ["no expiry", { exp: undefined }],
    ["an expiry just past", { exp: Date.now() / 1000 - 1 }],
    ["a start far ahead", { nbf: Date.now() / 1000 + 36_000 }],
    ["no name", { common_name: "" }],
    ["a name that nobody lists", { common_name: "stranger" }],
  ])("a token with %s gets 401", async (_, fields) => {
    expect((await site.asCaller(await site.signed({ ...SERVICE, ...fields }))).status).toBe(401);
  });

  test("a token with another algorithm or key gets 401", async () => {
    const forgeries = [
      header("not.a.jwt"),
      header(new UnsecuredJWT(site.claims(SERVICE)).encode()),
      await site.signed(SERVICE, "old", Buffer.from(await exportSPKI(pairs.old.publicKey)), "HS256"),
      await site.signed(SERVICE, "old", pairs.new.privateKey),
    ];
    for (const headers of forgeries) expect((await site.asCaller(headers)).status).toBe(401);
  });
});

test("keys are fetched once, a new key works at once, and a withdrawn one stops", async () => {
  const { team, statusOf, clock } = await behindAccess();
  expect(await Promise.all([1, 2, 3].map(() => statusOf()))).toEqual([200, 200, 200]);
  expect(team.fetches).toBe(1);
  team.published = ["old", "new"];
  expect(await statusOf("new")).toBe(200);
  team.published = ["new"];
  clock.advance(301_000);
  expect([await statusOf("old"), await statusOf("new")]).toEqual([401, 200]);
});

test("made-up key ids cannot make us fetch again and again", async () => {
  const { team, statusOf } = await behindAccess();
  await statusOf();
  for (let tries = 0; tries < 20; tries++) expect(await statusOf("new")).toBe(401);
  expect(team.fetches).toBe(2);
});

test("while the keys cannot be read, known ones serve for a day, and with none nobody gets in by Access", async () => {
  const { team, statusOf, clock, asCaller, settings } = await behindAccess();
  team.down = true;
  expect([await statusOf(), await statusOf(), team.fetches]).toEqual([503, 503, 1]);
  expect((await asCaller(bearer(tokenOf("phone")))).status).toBe(200);
  await expect(probeAccessKeys(settings.current.access)).rejects.toMatchObject({ exitCode: 3 });

  team.down = false;
  clock.advance(5000);
  expect(await statusOf()).toBe(200);
  expect(await probeAccessKeys(settings.current.access)).toContain("1 signing key");

  team.down = true;
  clock.advance(23 * 3_600_000);
  expect(await statusOf()).toBe(200);
  clock.advance(3_600_000);
  expect(await statusOf()).toBe(503);
});
