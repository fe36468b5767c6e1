import { expect, test } from "vitest";
import { revokeEverythingIssued } from "../../src/identity/issued.ts";
import { ADMIN, bearer, startSignInServer } from "../identity/sign-in-server.ts";
import { FIXED, flowAt, sentOn, WITH_FIXED } from "./flow.ts";

const DAY = 86_400_000;

async function connected(metadata = {}) {
  const site = await startSignInServer(WITH_FIXED);
  const flow = flowAt(site);
  const client = await flow.newClient({ client_name: "Notes", ...metadata });
  const works = async ({ access_token }) => (await site.asCaller(bearer(access_token))).status === 200;
  const grant = async () => (await site.identity.credentials.list()).find(({ kind }) => kind === "oauth");
  return { site, flow, client, works, grant, tokens: await flow.tokens(client) };
}

test("one refresh token sent twice at once works both times; sent much later, it revokes the grant", async () => {
  const { site, flow, client, tokens, works, grant } = await connected();
  const twins = await Promise.all([1, 2].map(async () => (await flow.refresh(client, tokens.refresh_token)).body));
  expect(await Promise.all(twins.map(works))).toEqual([true, true]);
  expect(twins[0].refresh_token).not.toBe(tokens.refresh_token);

  // Using it within the grace does not lengthen the grace.
  site.clock.advance(20_000);
  expect((await flow.refresh(client, tokens.refresh_token)).status).toBe(200);
  site.clock.advance(20_000);
  for (const twin of twins) expect((await flow.refresh(client, twin.refresh_token)).status).toBe(200);
  expect((await flow.refresh(client, tokens.refresh_token)).body.error).toBe("invalid_grant");

  expect(await Promise.all(twins.map(works))).toEqual([false, false]);
  expect((await flow.refresh(client, twins[1].refresh_token)).body.error).toBe("invalid_grant");
  expect((await grant()).state).toBe("revoked");
  expect(await site.events("token.revoked")).toMatchObject([{ caller: "laptop", reason: "replayed" }]);
});

test("an access token lasts an hour, and a grant as long as its client comes back within 30 days", async () => {
  const { site, flow, client, tokens, works, grant } = await connected();
  site.clock.advance(3_599_000);
  expect(await works(tokens)).toBe(true);
  site.clock.advance(1000);
  expect(await works(tokens)).toBe(false);

  let latest = tokens;
  for (const _month of [1, 2, 3]) {
    site.clock.advance(29 * DAY);
    latest = (await flow.refresh(client, latest.refresh_token)).body;
    expect(await works(latest)).toBe(true);
  }
  site.clock.advance(30 * DAY);
  expect((await flow.refresh(client, latest.refresh_token)).body.error).toBe("invalid_grant");
  expect((await grant()).state).toBe("expired");
});

test("a grant is listed with its client, its admin and its last use, and revoking it ends both of its tokens", async () => {
  const { site, flow, client, tokens, works, grant } = await connected();
  expect(await grant()).toMatchObject({
    state: "active",
    holder: "laptop",
    name: "Notes",
    createdBy: "admin",
    lastUsedAt: null,
  });
  expect(await works(tokens)).toBe(true);
  expect((await grant()).lastUsedAt).toBe(site.clock.now());

  await site.identity.credentials.revoke((await grant()).id, ADMIN);
  expect(await works(tokens)).toBe(false);
  expect((await flow.refresh(client, tokens.refresh_token)).body.error).toBe("invalid_grant");
});

test.each(["access_token", "refresh_token"])(
  "a client signs out by revoking its %s, and no other client can",
  async (kind) => {
    const { flow, client, tokens, works, grant } = await connected();
    await flow.post("/revoke", { ...FIXED, token: tokens[kind] });
    expect(await works(tokens)).toBe(true);
    expect((await flow.post("/revoke", { ...client, token: tokens[kind] })).status).toBe(200);
    expect([await works(tokens), (await grant()).state]).toEqual([false, "revoked"]);
  },
);

test("a token serves only its own client and its own purpose", async () => {
  const { flow, client, tokens, works } = await connected();
  const { code } = sentOn(await flow.decide(client));
  expect((await flow.redeem(await flow.newClient(), code)).body.error).toBe("invalid_grant");
  expect((await flow.refresh(FIXED, tokens.refresh_token)).body.error).toBe("invalid_grant");
  expect((await flow.refresh(client, tokens.access_token)).body.error).toBe("invalid_grant");
  for (const access_token of [code, tokens.refresh_token]) expect(await works({ access_token })).toBe(false);
});

test("no token, code or secret is stored as it is", async () => {
  const { site, flow, client, tokens } = await connected({ token_endpoint_auth_method: "client_secret_post" });
  const { code } = sentOn(await flow.decide(client));
  const { token } = await site.issue("phone");
  const tables = ["credentials", "oauth_records", "audit_entries", "audit_content"];
  const stored = JSON.stringify(
    await Promise.all(tables.map((table) => site.store.read.selectFrom(table).selectAll().execute())),
  );
  expect(stored).toContain(client.client_id);
  for (const secret of [code, token, client.client_secret, tokens.access_token, tokens.refresh_token])
    expect([secret.length >= 43, stored.includes(secret)]).toEqual([true, false]);
});

test("a flow that begins on one replica goes on at another", async () => {
  const settings = { oauth: {}, public_url: "https://mcp.example.com" };
  const one = await startSignInServer(settings);
  const other = await startSignInServer(settings, { folder: one.folder });
  const client = await flowAt(one).newClient();
  const { body } = await flowAt(one).redeem(client, sentOn(await flowAt(other).decide(client)).code);
  const { access_token } = (await flowAt(other).refresh(client, body.refresh_token)).body;
  expect((await one.asCaller(bearer(access_token))).body.caller).toBe("laptop");
});

test("a restore ends every token and unredeemed code, and the client can ask for consent again", async () => {
  const { site, flow, client, tokens, works } = await connected();
  const { code } = sentOn(await flow.decide(client));
  const { token } = await site.issue("phone");
  expect(await site.log.commit((tx) => revokeEverythingIssued(tx, site.clock.now()))).toBe(2);
  expect([await works(tokens), await works({ access_token: token })]).toEqual([false, false]);
  expect((await flow.refresh(client, tokens.refresh_token)).status).toBe(400);
  expect((await flow.redeem(client, code)).status).toBe(400);
  expect(await works(await flow.tokens(client))).toBe(true);
});
