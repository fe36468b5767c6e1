import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { startSignInServer } from "../identity/sign-in-server.ts";
import { openPage, PHONE, seriousFaults } from "../support/browser.ts";
import { tokenOf } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { authorizePath, flowAt } from "./flow.ts";

let site, flow;
beforeAll(async () => {
  site = await startSignInServer({ oauth: {} });
  flow = flowAt(site);
});

async function signIn(page, name) {
  await page.getByLabel("Admin token").fill(tokenOf(name));
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Sign in" }).click()]);
}

async function atConsent(redirect_uri, { client_name = "Notes", ...options } = {}) {
  const client = await flow.newClient({ redirect_uris: [redirect_uri], client_name });
  const page = await openPage(options);
  await page.goto(site.url + authorizePath({ ...client, redirect_uri }));
  return { client, page };
}

test.each(["another origin", "another scheme"])(
  "the code arrives though the callback passes it on to %s",
  async (kind) => {
    const elsewhere = (await listenOnLoopback(createServer((_, response) => response.end()))).replace(
      "127.0.0.1",
      "localhost",
    );
    const onward = kind === "another origin" ? `${elsewhere}/done` : "claude://done";
    const callback = createServer((request, response) =>
      response.writeHead(302, { location: onward + request.url.slice(1) }).end(),
    );
    const redirect_uri = `${await listenOnLoopback(callback)}/`;
    const { client, page } = await atConsent(redirect_uri);
    await signIn(page, "admin");
    await page.getByLabel("phone").check();
    const [arrival] = await Promise.all([
      page.waitForRequest((request) => request.url().startsWith(onward)),
      page.getByRole("button", { name: "Allow" }).click({ noWaitAfter: true }),
    ]);
    const code = new URL(arrival.url()).searchParams.get("code");
    expect((await flow.redeem(client, code, { redirect_uri })).status).toBe(200);
  },
);

test("a wrong token and an auditor are told why they cannot decide, and an admin can deny without choosing", async () => {
  const { page } = await atConsent(await listenOnLoopback(createServer((_, response) => response.end())));
  await signIn(page, "nobody");
  expect(await page.getByRole("alert").textContent()).toContain("not known");
  await signIn(page, "auditor");
  expect(await page.textContent("main")).toContain("Only an admin can decide");
  await signIn(page, "admin");
  await page.getByRole("button", { name: "Deny" }).click();
  await expect.poll(() => page.url()).toContain("error=access_denied");
});

test.each(["light", "dark"])(
  "on a phone in %s, a client's markup stays text and axe finds no serious fault",
  async (colorScheme) => {
    const client_name = `<img src=x>"\u202E${"W".repeat(80)}`;
    const { page } = await atConsent("https://cl\u0430ude.example/callback", { client_name, colorScheme, ...PHONE });
    expect(await seriousFaults(page)).toEqual([]);
    await signIn(page, "admin");
    expect(await seriousFaults(page)).toEqual([]);
    expect(await page.textContent("dl")).toMatch(/<img src=x>"\\u202eW.*xn--clude-/s);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.viewport.width);
  },
);
