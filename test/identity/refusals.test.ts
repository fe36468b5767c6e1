import { expect, test } from "vitest";
import { flowAt } from "../oauth/flow.ts";
import { tokenOf } from "../support/gateway.ts";
import { ADMIN, bearer, startSignInServer } from "./sign-in-server.ts";

test("each revoked token's attempts are counted under its own caller, and a stranger's under nobody", async () => {
  const site = await startSignInServer();
  const [phone, laptop] = [await site.issue("phone"), await site.issue("laptop")];
  for (const { credential } of [phone, laptop]) await site.identity.credentials.revoke(credential.id, ADMIN);

  for (const token of [phone.token, "guess", laptop.token, phone.token, "guess", phone.token])
    await site.asCaller(bearer(token));
  const refusedAt = site.clock.now();
  site.clock.advance(60_000);

  const facts = async () =>
    (await site.events("sign_in.failed")).map(({ reason, count, caller, credential }) => [
      reason,
      count,
      caller,
      credential,
    ]);
  await expect.poll(facts).toEqual([
    ["token_revoked", 1, "phone", phone.credential.id],
    ["unknown_token", 1, undefined, undefined],
    ["token_revoked", 1, "laptop", laptop.credential.id],
    ["repeated", 2, "phone", phone.credential.id],
    ["repeated", 1, undefined, undefined],
  ]);
  const listed = (await site.identity.credentials.list()).find(({ id }) => id === phone.credential.id);
  expect(listed).toMatchObject({ lastUsedAt: null, lastRefusedAt: refusedAt });
});

test("an expired token, and one on the wrong side, are tied to their holders too", async () => {
  const site = await startSignInServer();
  const brief = await site.issue("phone", { lifeMs: 1000 });
  site.clock.advance(1000);

  await site.asCaller(bearer(brief.token));
  await site.asOperator(bearer(tokenOf("laptop")));
  await site.asCaller(bearer(tokenOf("auditor")));

  expect(await site.events("sign_in.failed")).toMatchObject([
    { reason: "token_expired", caller: "phone" },
    { reason: "not_an_operator", caller: "laptop" },
    { reason: "not_a_caller", holder: "auditor" },
  ]);
});

test("a revoked grant's refresh token is tied to its caller, and so is its access token after its hour", async () => {
  const site = await startSignInServer({ oauth: {} });
  const flow = flowAt(site);
  const client = await flow.newClient();
  const { access_token, refresh_token } = await flow.tokens(client);
  const { id } = (await site.identity.credentials.list()).find(({ kind }) => kind === "oauth");
  await site.identity.credentials.revoke(id, ADMIN);

  expect((await flow.refresh(client, refresh_token)).body.error).toBe("invalid_grant");
  site.clock.advance(3_700_000);
  expect((await site.asCaller(bearer(access_token))).status).toBe(401);

  const attempt = { reason: "token_revoked", caller: "laptop", credential: id };
  expect(await site.events("sign_in.failed")).toMatchObject([attempt, attempt]);
});
