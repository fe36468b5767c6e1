// What the console says when the gateway stalls, before an unfreeze, and of what does not fit a phone or a form.
import { beforeAll, expect, test } from "vitest";
import { settableClock, startGateway } from "../support/gateway.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

const STALE = "What you see may be out of date.";

let clock;
let pages;
let gateway;

beforeAll(async () => {
  clock = settableClock();
  pages = await startUpstream({ search: readTool(() => "Nothing."), publish: () => "Published." });
  const settings = {
    servers: { pages: { ...pages.entry, price: { search: 0.25 } } },
    callers: { laptop: { tools: ["pages_*"] } },
  };
  gateway = await startGateway(settings, clock.options);
});

const frozen = async () => (await gateway.api("GET", "/status")).body.frozen;

test("a stalled gateway is said to be stalled, and a freeze that it has not answered is not said to have failed", async () => {
  const page = await signIn(gateway, "admin", WIDTHS.desktop);
  await page.clock.install();
  await page.reload();
  await page.shows("Nothing waits for you");
  await page.button("Freeze").click();
  const afterSomeTime = (text) =>
    expect.poll(() => page.clock.fastForward(5000).then(() => page.getByText(text).count())).toBe(1);

  gateway.process.kill("SIGSTOP");
  try {
    await page.button("Freeze writes").click();
    await page.shows("Waiting for the gateway…");
    await afterSomeTime("It is not known whether that worked");
    await afterSomeTime(/What you see may be out of date. It was read at \d/);
    await inspect(page, "stalled");
  } finally {
    gateway.process.kill("SIGCONT");
  }

  await page.getByText(STALE).waitFor({ state: "detached" });
  await gateway.api("POST", "/unfreeze");
});

test("a page whose own data stops coming is out of date, though the status still comes", async () => {
  const page = await signIn(gateway, "admin", { hash: "#/jobs" });
  await page.shows("No jobs yet");
  await page.route("**/api/jobs", (route) => route.fulfill({ status: 504 }));
  await page.shows(/out of date.*answered 504/);
  await page.visit("inbox");
  await page.getByText(STALE).waitFor({ state: "detached" });
});

test("a phone shows the whole reason of a freeze, and Unfreeze lists what it will send", async () => {
  const ask = async (path) => (await gateway.call("laptop", "pages_publish", { path })).json.approval_id;
  const [approved] = [await ask("/pricing"), await ask("/undecided")];
  await gateway.api("POST", "/freeze", { note: `${"The deploy went wrong. ".repeat(170)}Ask Dana.` });
  await gateway.api("POST", `/approvals/${approved}/approve`);
  const page = await signIn(gateway, "admin", WIDTHS.phone);
  const reason = page.locator("p", { hasText: "Writes are frozen" });
  expect(await reason.evaluate((text) => text.scrollHeight - text.clientHeight)).toBe(0);
  await inspect(page, "frozen-long");
  await page.button("Show the rest").click();
  await page.shows("Ask Dana.");
  await page.button("Show less").click();

  await page.route("**/api/approvals?state=approved&*", (route) => route.abort());
  await page.button("Unfreeze").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("alert").waitFor();
  expect(await page.button("Unfreeze writes").isDisabled()).toBe(true);
  await page.unrouteAll();
  await expect
    .poll(() => dialog.getByRole("listitem").allInnerTexts())
    .toEqual([expect.stringMatching(/pages_publish\s+path: \/pricing\s+Asked by laptop, approved by admin/)]);
  await inspect(page, "unfreeze");
  expect(pages.callsOf("publish")).toEqual([]);

  await page.button("Unfreeze writes").click();
  await expect.poll(() => pages.callsOf("publish")).toMatchObject([{ args: { path: "/pricing" } }]);
  expect(await frozen()).toBeNull();
});

test("a form names the field that is wrong by its label, in plain words", async () => {
  const page = await signIn(gateway, "admin", { hash: "#/access" });
  await page.button("Issue a token").click();
  await page.getByLabel("Days it lasts").fill("99999");
  await page.button("Issue").click();
  await page.shows("“Days it lasts” must be at most 36500. Nothing was done.");

  const { body } = await gateway.api("POST", "/jobs", { session_id: "s".repeat(300), max_cost_usd: "5", tsak: "" });
  expect(body.error.message).toBe(
    'task: is missing; session_id: must have at most 256 characters; max_cost_usd: must be a number; The body: has no field named "tsak". Nothing was done.',
  );
});

test("a phone shows what each earlier day cost", async () => {
  for (const daysAgo of [2, 2, 2, 1]) {
    clock.set(-daysAgo * 86_400_000);
    await gateway.call("laptop", "pages_search");
  }
  clock.set(0);
  const page = await signIn(gateway, "admin", { ...WIDTHS.phone, hash: "#/spend" });
  const figures = page.getByRole("list", { name: "Each day" }).locator("strong");
  await expect.poll(() => figures.allInnerTexts()).toEqual(["$0.25", "$0.75"]);
  await inspect(page, "spend-days");
});
