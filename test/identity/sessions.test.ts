import { expect, test } from "vitest";
import { tokenOf } from "../support/gateway.ts";
import { ADMIN, startSignInServer } from "./sign-in-server.ts";

async function signIn(site, token, headers = {}) {
  const answer = await site.ask("/api/sign-in", headers, { method: "POST", body: JSON.stringify({ token }) });
  const setCookie = answer.headers.get("set-cookie");
  return { ...answer, setCookie, jar: { cookie: `other=1; ${setCookie?.split(";")[0]}` } };
}

test("an operator's token opens a session that every replica knows, until they sign out", async () => {
  const one = await startSignInServer();
  const other = await startSignInServer({}, { folder: one.folder });
  expect((await one.ask("/api/sign-in")).body).toEqual({ operator: null, problem: null, methods: ["token"] });

  const { body, setCookie, jar } = await signIn(one, ` ${tokenOf("admin")}\n`);
  expect(body).toEqual({ operator: ADMIN });
  expect(setCookie).toMatch(/^propylon_session=[\w-]{43}; Path=\/; Max-Age=\d+; HttpOnly; SameSite=Lax$/);
  expect((await other.ask("/api/sign-in", jar)).body.operator).toEqual(ADMIN);
  expect((await other.asCaller(jar)).status).toBe(401);

  await other.ask("/api/sign-out", jar, { method: "POST" });
  expect((await one.asOperator(jar)).status).toBe(401);
  expect((await one.entries()).map(({ event }) => event)).toEqual(["operator.signed_in", "operator.signed_out"]);
});

test("over https the cookie is Secure, and one that a sibling host planted is not read", async () => {
  const site = await startSignInServer();
  const https = { "x-forwarded-proto": "https" };
  const { setCookie, jar } = await signIn(site, tokenOf("admin"), https);
  expect(setCookie).toMatch(/^__Host-.*; Secure$/);
  expect((await site.asOperator({ ...https, ...jar })).status).toBe(200);
  expect((await site.asOperator({ ...https, cookie: jar.cookie.replace("__Host-", "") })).status).toBe(401);
});

test("a caller's token, a wrong one or none opens no session", async () => {
  const site = await startSignInServer();
  for (const [token, status] of [
    [tokenOf("phone"), 401],
    ["wrong", 401],
    ["", 401],
    [undefined, 400],
    [7, 400],
  ])
    expect(await signIn(site, token)).toMatchObject({ status, setCookie: null });
});

test("another site's page can do nothing with the cookie, even one that may use /mcp", async () => {
  const site = await startSignInServer({ allowed_origins: ["https://app.example"] });
  const { jar } = await signIn(site, tokenOf("admin"));
  for (const from of [
    { origin: "https://app.example" },
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site" },
  ]) {
    expect((await site.asOperator({ ...jar, ...from }, "POST")).status).toBe(403);
    expect((await site.ask("/api/sign-out", { ...jar, ...from }, { method: "POST" })).status).toBe(403);
    expect((await signIn(site, tokenOf("auditor"), from)).status).toBe(403);
  }
  expect((await site.asOperator({ ...jar, origin: site.url, "sec-fetch-site": "same-origin" }, "POST")).status).toBe(
    200,
  );
});

test("a session has today's role, and ends with its token, its operator or its time", async () => {
  const site = await startSignInServer();
  const issued = await site.issue("admin", { side: "operator" });
  const [bySettings, byIssued, auditor] = await Promise.all(
    [tokenOf("admin"), issued.token, tokenOf("auditor")].map((token) => signIn(site, token)),
  );
  const roles = () =>
    Promise.all([bySettings, byIssued, auditor].map(async ({ jar }) => (await site.asOperator(jar)).body.role));
  expect(await roles()).toEqual(["admin", "admin", "auditor"]);

  site.reload({ operators: { admin: { token: tokenOf("rotated"), role: "approver" } } });
  expect(await roles()).toEqual([undefined, "approver", undefined]);
  await site.identity.credentials.revoke(issued.credential.id, ADMIN);
  expect(await roles()).toEqual([undefined, undefined, undefined]);

  const { jar } = await signIn(site, tokenOf("rotated"));
  site.clock.advance(14 * 86_400_000);
  expect((await site.asOperator(jar)).status).toBe(401);
});
