import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { askAt, bearer } from "../identity/sign-in-server.ts";
import { authorizePath, flowAt } from "../oauth/flow.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, listenOnLoopback } from "../support/scratch.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

let gateway, flow, redirect_uri, client;

beforeAll(async () => {
  const backends = [{ url: `http://127.0.0.1:${await freePort()}/v1`, model: "small", price: "free" }];
  gateway = await startGateway({
    oauth: {},
    models: { default: { backends }, large: { backends } },
    callers: { phone: { models: ["default"], limits: { day_usd: 2 } }, laptop: { models: ["*"] }, speaker: {} },
  });
  flow = flowAt({ ask: askAt(gateway.url) });
  redirect_uri = await listenOnLoopback(createServer((_, response) => response.end()));
  client = await flow.newClient({ redirect_uris: [redirect_uri], client_name: "Notes" });
});

const openConsent = (page) => page.goto(gateway.url + authorizePath({ ...client, redirect_uri }));

async function pressEnterForTokens(page) {
  await Promise.all([page.waitForURL(`${redirect_uri}/**`), page.keyboard.press("Enter")]);
  return (await flow.redeem(client, new URL(page.url()).searchParams.get("code"), { redirect_uri })).body;
}

test("the consent page says who can spend on /v1, and Enter allows once a caller is chosen", async () => {
  const page = await signIn(gateway, "admin", WIDTHS.phone);
  await openConsent(page);
  const termsOf = (name) => page.locator("label", { has: page.locator(`[value=${name}]`) }).innerText();
  expect(await termsOf("phone")).toMatch(
    /\$2(\.00)? a day.*spend on \/v1, by calling the model default .*daily limit/s,
  );
  expect(await termsOf("laptop")).toMatch(/\/v1, by calling the models default, large .*Nothing limits/);
  expect(await termsOf("speaker")).not.toContain("/v1");
  await inspect(page, "consent");

  await page.getByLabel("Device").press("Enter");
  await page.locator("[name=caller]:focus").waitFor();
  await page.locator("[value=phone]").check();
  const { access_token } = await pressEnterForTokens(page);

  expect((await askAt(gateway.agentUrl)("/v1/models", bearer(access_token))).body.data).toMatchObject([
    { id: "default" },
  ]);
});

test("of two grants of one app the right one is revoked, and its attempts then show under its caller", async () => {
  const page = await signIn(gateway, "admin", WIDTHS.desktop);
  const tokens = [];
  for (const device of ["Lost laptop", ""]) {
    await openConsent(page);
    await page.locator("[value=laptop]").check();
    await page.getByLabel("Device").fill(device);
    tokens.push((await pressEnterForTokens(page)).access_token);
  }
  page.problems.length = 0; // The callback is another origin.
  const grants = (await gateway.api("GET", "/tokens")).body.filter(
    (one) => one.kind === "oauth" && one.caller === "laptop",
  );
  const statusOf = async (token) => (await gateway.rpc("laptop", "ping", {}, { headers: bearer(token) })).status;
  await page.visit("access");
  for (const { id } of grants)
    expect(await page.getByRole("row", { name: id }).innerText()).toMatch(/allowed .* by admin/);

  const lost = page.getByRole("row", { name: "Notes (Lost laptop)" });
  await lost.getByRole("button", { name: "Revoke" }).click();
  expect(await page.getByRole("dialog").innerText()).toContain(grants[0].id);
  await inspect(page, "access-revoke");
  await page.button("Revoke it").click();
  await lost.getByText("revoked").waitFor();

  expect([await statusOf(tokens[0]), await statusOf(tokens[1])]).toEqual([401, 200]);
  await page.reload();
  await page.shows("Tried and refused");
  await inspect(page, "access-refused");
  await page.setViewportSize(WIDTHS.phone.viewport);
  await inspect(page, "access-refused");
  await lost.getByRole("link", { name: "Tried and refused" }).click();
  await page.getByRole("row", { name: /sign_in.failed laptop token revoked/ }).waitFor();
});
