import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { propylon, startGateway, tokenOf } from "../support/gateway.ts";
import { freePort, scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { download, inspect, loseNextAnswer, shownCommand, signIn, WIDTHS } from "./console.ts";

const MARKUP = `<img src=x onerror="document.title='run'"><b>bold</b>`;
const FORMULA = "=HYPERLINK(1)";

let pages;
let gateway;

const toolsWith = (description) => ({
  search: readTool(() => "Nothing.", { description: "Finds pages by their words." }),
  list: readTool(() => [], { description }),
  publish: { run: () => MARKUP, description: "Puts a page on the public site." },
  release: () => "Released.",
  purge: (_args, call) => call.drop(),
});

beforeAll(async () => {
  pages = await startUpstream(toolsWith("Lists the pages."));
  gateway = await startGateway({
    servers: {
      pages: { ...pages.entry, price: { search: 0.005 } },
      billing: { url: `http://127.0.0.1:${await freePort()}/mcp` },
    },
    callers: { laptop: { tools: ["pages_*"] }, speaker: { tools: ["pages_*"], actors: ["*"], limits: { day_usd: 2 } } },
    operators: { oncall: { role: "approver" }, reader: { role: "auditor" } },
    rules: [
      { tools: ["pages_purge"], then: "allow" },
      { tools: ["pages_release"], then: "approve", release: "capability", reason: "A release is public." },
    ],
    audit: { anchors: [{ file: join(scratchFolder(), "checkpoints.txt") }] },
  });
  await gateway.call("laptop", "pages_search");
});

/** Makes a write wait for approval, and returns its id. `args` is JSON text. */
async function request(args, tool = "pages_publish") {
  const { result } = await gateway.rpc("laptop", "tools/call", `{"name":"${tool}","arguments":${args}}`);
  return JSON.parse(result.content[0].text).approval_id;
}

async function holdChange(description) {
  pages.setTools(toolsWith(description));
  const offered = async () => (await gateway.api("GET", "/tools")).body.find(({ id }) => id === "pages_list").offered;
  await expect.poll(offered).toMatchObject({ description });
}

const stateOf = async (id) => (await gateway.api("GET", `/approvals/${id}`)).body.state;

test("a wrong token, or a caller's, is turned away in words", async () => {
  const page = await openPage(WIDTHS.phone);
  await page.goto(gateway.url);
  await page.getByLabel("Operator token").fill(tokenOf("laptop"));
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
  await inspect(page, "sign-in");
  expect(await page.getByRole("navigation").count()).toBe(0);
});

test("empty pages say what would fill them, and a dead link says what is missing", async () => {
  const page = await signIn(gateway, "admin", WIDTHS.desktop);
  await page.shows("Nothing waits for you");
  await page.getByRole("link", { name: "Fleet 1 down" }).waitFor();
  await inspect(page, "inbox-empty");
  await page.visit("jobs");
  await page.shows("No jobs yet");
  await page.visit("inbox/0123");
  await page.shows("There is no approval with that id.");
  await inspect(page, "dead-link");
});

test("a link from a notification survives signing in, and shows every argument and digit as plain text", async () => {
  const body = JSON.stringify(`${"Some words. ".repeat(900)}${MARKUP}\u202eTHE LAST WORDS`);
  const id = await request(
    `{"amount":9007199254740993,"rate":1.10,"count":"5","<i>key</i>":null,"__proto__":{"hidden":1},"body":${body}}`,
  );
  const page = await signIn(gateway, "oncall", { ...WIDTHS.phone, hash: `#/inbox/${id}` });
  const last = page.getByText(`${JSON.stringify(MARKUP).slice(1, -1)}\\u202eTHE LAST WORDS`);
  await last.waitFor();
  const shown = await page.getByRole("main").innerText();
  for (const text of ["9007199254740993", "1.10", '"5"', "<i>key</i>", '"hidden": 1']) expect(shown).toContain(text);
  const [words, button] = [await last.boundingBox(), await page.button("Approve").boundingBox()];
  expect(button.y).toBeGreaterThan(words.y + words.height);

  await page.button("Approve").click();
  await page.getByRole("heading", { name: "The server's answer" }).waitFor();
  expect(await page.getByRole("main").innerText()).toContain('"hidden": 1');
  await page.getByText(MARKUP, { exact: true }).waitFor();
  expect(await page.locator("main :is(img, b, i)").count()).toBe(0);
  expect(pages.callsOf("publish").at(-1).raw).toContain('"amount":9007199254740993,"rate":1.10');
  await inspect(page, "approval-long");
});

test("a request is denied with the keyboard alone, and its caller gets the note", async () => {
  const id = await request('{"path":"/pricing"}');
  const page = await signIn(gateway, "oncall", WIDTHS.desktop);
  await page.shows("/pricing");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.button("Deny").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.type("Not before Monday.");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await page.shows("Denied by oncall");
  expect((await gateway.call("laptop", "approval_check", { approval_id: id })).text).toContain("Not before Monday.");
});

test("approving with a capability shows it once", async () => {
  const id = await request('{"version":7}', "pages_release");
  const page = await signIn(gateway, "oncall", { ...WIDTHS.phone, hash: `#/inbox/${id}` });
  const [why, button] = [
    await page.getByText("A release is public.").boundingBox(),
    await page.button("Approve").boundingBox(),
  ];
  expect(why.y).toBeLessThan(button.y);
  await page.button("Approve").click();
  const capability = await page.getByRole("status").locator("code").textContent();
  await inspect(page, "capability");
  await page.reload();
  await page.shows("Approved by oncall");
  expect(await page.content()).not.toContain(capability);
  const sent = await gateway.call("laptop", "pages_release", { version: 7, approval_capability: capability });
  expect(sent.text).toBe("Released.");
});

test("a write whose answer was lost is settled from the inbox", async () => {
  const id = await request('{"older_than_days":90}', "pages_purge");
  const page = await signIn(gateway, "oncall", WIDTHS.phone);
  await page.getByRole("link", { name: "pages_purge" }).click();
  await page.shows("It may or may not have happened");
  await inspect(page, "settle");
  await page.button("It happened").click();
  await page.shows("oncall settled it as done.");
  expect(await stateOf(id)).toBe("done");
});

test("a changed tool is shown as a diff, and accepted", async () => {
  await holdChange(`Lists the pages. ${MARKUP}`);
  const page = await signIn(gateway, "admin", { hash: "#/fleet" });
  await page.shows(/^- +"description": "Lists the pages."/);
  await page.shows(/^\+ +"description": "Lists the pages. <img/);
  await page.button("Accept pages_list").click();
  await expect.poll(async () => (await gateway.call("laptop", "pages_list")).text).toBe("[]");
});

test("a second press of Accept, however soon or late, accepts no other tool", async () => {
  pages.setTools({ ...pages.tools, new_a: () => "", new_b: () => "" });
  const page = await signIn(gateway, "admin", { hash: "#/fleet" });
  const accept = page.button("Accept pages_new_a");
  await accept.scrollIntoViewIfNeeded();
  const { x, y } = await accept.boundingBox();

  await accept.dblclick({ delay: 100 });
  await page.shows("1 tool is held");
  await page.mouse.click(x + 5, y + 5);
  await page.reload();

  await page.button("Accept pages_new_b").waitFor();
  expect(await gateway.entries({ event: "tool.accepted", tool: "pages_new_b" })).toEqual([]);
});

test("Issue makes one token, though its answer is lost and it is then pressed twice", async () => {
  const page = await signIn(gateway, "admin", { hash: "#/access" });
  await page.button("Issue a token").click();
  await page.getByLabel("Device").fill("Hall panel");
  await loseNextAnswer(page, "/api/tokens");
  await page.button("Issue").click();
  await page.shows("The gateway does not answer");

  await page.button("Issue").dblclick();

  await page.shows("The new token for laptop");
  const made = (await gateway.api("GET", "/tokens")).body.filter(({ name }) => name === "Hall panel");
  expect(made).toHaveLength(1);
  const authorization = `Bearer ${await page.getByText(/^propylon_/).textContent()}`;
  expect((await gateway.rpc("laptop", "ping", {}, { headers: { authorization } })).status).toBe(200);
  await gateway.api("DELETE", `/tokens/${made[0].id}`);
});

test("a token is issued, works, and stops working once it is revoked", async () => {
  const page = await signIn(gateway, "admin", { hash: "#/access" });
  await page.button("Issue a token").click();
  await page.getByLabel("Device").fill("Kitchen tablet");
  await page.button("Issue").click();
  const headers = { authorization: `Bearer ${await page.getByRole("status").locator("code").textContent()}` };
  const status = async () => (await gateway.rpc("laptop", "ping", {}, { headers })).status;
  expect(await status()).toBe(200);
  await page.getByRole("row", { name: "Kitchen tablet" }).getByRole("button", { name: "Revoke" }).click();
  await page.button("Revoke it").click();
  await expect.poll(status).toBe(401);
});

test("the freeze shows on every page until an admin lifts it", async () => {
  const page = await signIn(gateway, "admin", WIDTHS.phone);
  await page.button("Freeze").click();
  await page.getByLabel("Reason").fill("Looking into a bad deploy.");
  await page.button("Freeze writes").click();
  for (const path of ["jobs", "audit", "spend", "fleet", "access", "inbox"]) {
    await page.visit(path);
    await page.shows("Writes are frozen by admin");
  }
  await inspect(page, "frozen");
  await page.button("Unfreeze").click();
  await page.button("Unfreeze writes").click();
  await expect.poll(async () => (await gateway.api("GET", "/status")).body.frozen).toBeNull();
});

test("the audit feed is live and filtered, and its CSV keeps a formula as text", async () => {
  const page = await signIn(gateway, "reader", { ...WIDTHS.desktop, hash: "#/audit" });
  await page.getByLabel("Caller").fill("speaker");
  await page.keyboard.press("Enter");
  await page.shows("No entry matches");
  await gateway.call("speaker", "pages_search", {}, { headers: { "x-agentkeys-actor": FORMULA } });
  await page.shows(`speaker for ${FORMULA}`);
  expect(await page.getByRole("row").count()).toBe(2);
  const rows = readFileSync(await download(page, "CSV"), "utf8")
    .trim()
    .split("\n");
  expect(rows).toEqual([expect.stringContaining("actor"), expect.stringContaining(`'${FORMULA}`)]);
});

test("an entry's proof and a copy of the whole log verify, with the commands that the pages show", async () => {
  const page = await signIn(gateway, "reader", { hash: "#/audit" });
  await page.button("Prepare a copy").click();
  const files = [await download(page, "Log"), await download(page, "Checkpoint")];
  expect(await propylon(await shownCommand(page, ...files))).toMatchObject({ code: 0 });
  await page.getByRole("link", { name: "tool.called" }).first().click();
  const proof = await download(page, "With its content");
  expect(await propylon(await shownCommand(page, proof))).toMatchObject({ code: 0 });
});

test("an auditor is offered no change, and the server refuses each one to that session", async () => {
  const id = await request('{"path":"/about","title":"About us"}');
  await holdChange("Lists every page, drafts included.");
  const { body: token } = await gateway.api("POST", "/tokens", { caller: "laptop", name: "Work laptop" });
  const page = await signIn(gateway, "reader");
  const views = { [`inbox/${id}`]: "/about", jobs: "No jobs yet", fleet: "drafts included", access: "Work laptop" };
  for (const [path, text] of Object.entries(views)) {
    await page.visit(path);
    await page.shows(text);
    expect(await page.locator("button:not([aria-pressed])").allInnerTexts(), path).toEqual(["Sign out"]);
  }

  const decisions = ["approve", "deny", "settle"].map((verb) => `POST /approvals/${id}/${verb}`);
  const others = ["/freeze", "/unfreeze", "/jobs", "/jobs/0/cancel", "/tokens", "/tools/pages_list/accept"];
  for (const change of [...decisions, ...others.map((path) => `POST ${path}`), `DELETE /tokens/${token.id}`]) {
    const attempt = async ([method, path]) =>
      (await fetch(`/api${path}`, { method, headers: { "content-type": "application/json" }, body: "{}" })).status;
    expect(await page.evaluate(attempt, change.split(" ")), change).toBe(403);
  }
  expect(await stateOf(id)).toBe("pending");
});

test.each([
  ["desktop", "light"],
  ["phone", "dark"],
])("every page fits the %s width, and passes axe in %s", { timeout: 300_000 }, async (width, colorScheme) => {
  await request('{"path":"/status","title":"Payments are back","draft":false}');
  const page = await signIn(gateway, "admin", { ...WIDTHS[width], colorScheme });
  const [{ seq }] = await gateway.entries({ event: "tool.called" });
  for (const path of ["inbox", "audit", `audit/${seq}`, "spend", "fleet", "access"]) {
    await page.visit(path);
    await inspect(page, `${path.replace(/\/.*/, "-entry")}-${colorScheme}`);
  }
});

test("a decision made offline fails and is not sent later, and signing out ends the session", async () => {
  const id = await request('{"path":"/offline"}');
  const page = await signIn(gateway, "oncall", { hash: `#/inbox/${id}` });
  await page.button("Approve").waitFor();
  await page.context().setOffline(true);
  await page.button("Approve").click();
  for (const text of ["It is not known whether that worked", "What you see may be out of date."])
    await page.shows(text);
  await page.context().setOffline(false);
  await page.getByText("What you see may be out of date.").waitFor({ state: "detached" });
  expect(await stateOf(id)).toBe("pending");
  await page.button("Sign out").click();
  await page.getByLabel("Operator token").waitFor();
  expect(await page.evaluate(async () => (await fetch("/api/status")).status)).toBe(401);
});
