import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { expect, test } from "vitest";
import { probeOidc } from "../../src/identity/probes.ts";
import { authorizePath, flowAt } from "../oauth/flow.ts";
import { openPage } from "../support/browser.ts";
import { freePort, listenOnLoopback } from "../support/scratch.ts";
import { ADMIN, startSignInServer } from "./sign-in-server.ts";

const jwks = { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] };
const KIM = { email: "kim@example.com", email_verified: true };

/** A real OpenID provider on another site (`localhost`), at which `account` is signed in. */
async function withProvider(account, overrides = {}) {
  const [port, providerPort] = [await freePort(), await freePort()];
  const client = { client_id: "gateway", client_secret: "the gateway's secret+/=" };
  const issuer = `http://localhost:${providerPort}`;
  const provider = new Provider(issuer, {
    jwks,
    clients: [{ ...client, redirect_uris: [`http://127.0.0.1:${port}/api/sign-in/oidc/callback`] }],
    claims: { email: ["email", "email_verified"] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...account }) }),
  });
  const server = createServer(async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const grant = new provider.Grant({ accountId: "1", clientId: client.client_id });
    grant.addOIDCScope("openid email");
    await provider.interactionFinished(request, response, {
      login: { accountId: "1" },
      consent: { grantId: await grant.save() },
    });
  });
  await listenOnLoopback(server, providerPort);
  const settings = { oauth: {}, oidc: { issuer: `${issuer}/`, ...client, ...overrides } };
  const [site, page] = [await startSignInServer(settings, { port }), await openPage()];
  const signIn = (next = "/api/me", at = site.url) =>
    page.goto(`${at}/api/sign-in/oidc?next=${encodeURIComponent(next)}`);
  const me = async () => (await page.goto(`${site.url}/api/me`)).status();
  return { site, page, settings, signIn, me };
}

test("an operator signs in at the provider, lands where they were going, and is out when their email is", async () => {
  const { site, page, settings, signIn, me } = await withProvider(KIM);
  expect(await probeOidc(site.settings.current.oidc)).toContain("answers");
  const landed = await signIn("/#/inbox/7", site.url.replace("127.0.0.1", "localhost"));
  expect([page.url(), await landed.json()]).toEqual([`${site.url}/#/inbox/7`, ADMIN]);
  expect(await site.events("operator.signed_in")).toMatchObject([{ operator: "admin", method: "oidc" }]);

  site.reload({ ...settings, operators: { admin: { role: "admin", email: "successor@example.com" } } });
  expect(await me()).toBe(401);
});

test("`next` never leads to another site", async () => {
  const { site, page, signIn } = await withProvider(KIM);
  for (const next of ["//localhost/", "/\\localhost/", "/\t/localhost/", "http://localhost/"]) {
    await signIn(next);
    expect(page.url()).toBe(`${site.url}/`);
  }
});

test("an admin can sign in by OIDC on the consent page", async () => {
  const { site, page } = await withProvider(KIM);
  await page.goto(site.url + authorizePath(await flowAt(site).newClient()));
  await page.getByRole("link", { name: /^Use localhost/ }).click();
  await page.getByRole("button", { name: "Allow" }).waitFor();
  expect(await page.textContent("main")).toContain("Signed in as admin");
});

test("a sign-in that began in another browser cannot be finished in this one", async () => {
  const { site, page, me } = await withProvider(KIM);
  const theirs = await site.ask("/api/sign-in/oidc");
  expect((await page.goto(theirs.headers.get("location"))).status()).toBe(401);
  await page.request.get(`${site.url}/api/sign-in/oidc`, { maxRedirects: 0 });
  await page.goto(theirs.headers.get("location"));
  expect(await page.textContent("main")).toContain("did not confirm");
  expect(await me()).toBe(401);
});

test.each([
  ["a stranger", { ...KIM, email: "<b>lee</b>@example.com" }, {}, "<b>lee</b>@example.com is no operator's"],
  ["an unverified email", { ...KIM, email_verified: false }, { trust_email: true }, "no verified email"],
  ["an email that nobody vouches for", { email: KIM.email }, {}, "no verified email"],
  ["a wrong client secret", KIM, { client_secret: "wrong" }, "(invalid_client). Check oidc.client_id"],
])("%s gets a page that says why, and no session", async (_, account, overrides, words) => {
  const { site, page, signIn, me } = await withProvider(account, overrides);
  await signIn();
  expect(await page.textContent("main")).toContain(words);
  expect([await me(), (await site.events("sign_in.failed")).length]).toEqual([401, 1]);
});

test("`trust_email` admits an email from a provider that never says whether it is verified", async () => {
  const { signIn } = await withProvider({ email: KIM.email }, { trust_email: true });
  expect(await (await signIn()).json()).toEqual(ADMIN);
});

test("a provider that is down is named", async () => {
  const { site, page, signIn } = await withProvider(KIM, {
    issuer: await listenOnLoopback(createServer((_, response) => response.writeHead(502).end())),
  });
  expect((await signIn()).status()).toBe(503);
  expect(await page.textContent("main")).toContain("oidc.issuer");
  await expect(probeOidc(site.settings.current.oidc)).rejects.toMatchObject({ exitCode: 3 });
});
