// A job's result, its state and its start, as the console and the command line show them. The model is scripted.
import { beforeAll, expect, test } from "vitest";
import { gate } from "../hermes/rig.ts";
import { startSandboxRig } from "../sandbox/rig.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

const WARNING = "⚠\ufe0f";
const REPORT = `# Checkout errors

${WARNING} Errors **doubled** after R&amp;D's deploy, from ~5 to ~10 a minute.
See [the bank's page](https://status.example/payments) and https://docs.example/timeouts.

| Release | Errors | Timeout | Region | Owner | Deployed | Rolled back |
|---|--:|--:|---|---|---|---|
| 2.41.0 | 0.4% | 10 s | eu-west-1 | payments | Monday | no |
| 2.42.0 | 9% | 2 s | eu-west-1 | payments | Thursday | yes |

## Next

- [x] Roll back
- [ ] Raise \`timeout\`

1. Tell support.
2. Watch the graph.

\`\`\`sh
deploy --release 2.41.0
\`\`\`

<img src=x onerror="document.title='run'">

![a chart](https://pictures.example/?secret=1) ![ours](/api/status) [run](javascript:alert(1)) [inside](#/access)

plain\u202ereversed, coded&#x202e;reversed, \`code\u200b\`

[unused]: https://example.com "A remark that formatting hides"`;

const slow = gate();
let rig;
let gateway;

beforeAll(async () => {
  const ops = await startUpstream({
    restart: () => slow.then(() => "Restarted."),
    purge: (_args, call) => call.drop(),
  });
  rig = await startSandboxRig({
    servers: { ops: ops.entry },
    callers: { me: { tools: ["*"], limits: { job_usd: 0.25, job_seconds: 600 } } },
    rules: [{ tools: ["ops_purge"], then: "allow" }],
  });
  gateway = rig.gateway;
});

const cli = async (...args) => (await gateway.cli(args)).stdout;
const badgeOf = (page) => page.locator("main > header .badge");

test("a typed task survives Escape, what was lowered is said, and the result is formatted, harmless and copied", async () => {
  const task = `${WARNING} Report on ${rig.scripted(() => REPORT).name}.`;
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await signIn(gateway, "admin", { ...WIDTHS.desktop, hash: "#/jobs", permissions });
  await page.button("Start a job").click();
  await page.getByLabel("Task").fill(task);
  await page.getByLabel("Cost limit").fill("5");
  await page.getByLabel("Time limit").fill("9000");
  await page.getByLabel("Only these tools").fill("ops.restart, terminal, read_*, home_update, ops_restrat, mail_*");
  for (const key of ["Escape", "Escape"]) await page.keyboard.press(key);
  await page.button("Start a job").click();
  expect(await page.getByLabel("Task").inputValue()).toBe(task);
  await page.button("Start").click();
  await page.shows("Its cost limit is $0.25, not $5.00");
  await page.shows("Its time limit is 600 s, not 9000 s");
  await page.shows('No tool that it may call matches "ops_restrat", "mail_*".');

  const result = page.locator(".markdown");
  await result.getByRole("heading", { name: "Checkout errors" }).waitFor();
  await result.getByRole("cell", { name: "2.42.0" }).waitFor();
  const shown = await result.innerText();
  for (const text of [
    `${WARNING} Errors doubled after R&D's deploy, from ~5 to ~10 a minute.`,
    "the bank's page (status.example)",
    `<img src=x onerror="document.title='run'">`,
    "plain\\u202ereversed, coded\\u202ereversed, code\\u200b",
  ])
    expect(shown).toContain(text);
  expect(await result.locator("img").count()).toBe(0);
  expect(await result.locator("a").evaluateAll((links) => links.map(({ href, rel }) => `${href} ${rel}`))).toEqual([
    "https://status.example/payments noreferrer",
    "https://docs.example/timeouts noreferrer",
    "https://pictures.example/?secret=1 noreferrer",
  ]);
  expect((await result.boundingBox()).width).toBeGreaterThan(900);
  await inspect(page, "result");
  await page.setViewportSize(WIDTHS.phone.viewport);
  await inspect(page, "result");

  await page.button("Copy").first().click();
  await page.button("Copied").waitFor();
  expect(await page.evaluate("navigator.clipboard.readText()")).toBe(REPORT);
  await page.button("As written").click();
  await page.shows("A remark that formatting hides");
  expect(await cli("jobs", "list")).toContain(task);
});

test("`run` says what was lowered, and a result that would break or hang the page is shown as written", async () => {
  const { name } = rig.scripted(() => `${">".repeat(5000)} The bottom.`);
  const { stderr } = await gateway.cli(["run", name, "--max-cost", "5", "--max-duration", "600"]);
  expect(stderr.match(/^Its .* limit is [^:]*/gm)).toEqual(["Its cost limit is $0.25, not $5.00"]);
  const page = await signIn(gateway, "admin", { hash: `#/jobs/${/Job (\w+)/.exec(stderr)[1]}` });
  for (const text of ["so it is shown as written", ">>> The bottom."]) await page.shows(text);

  const { job_id } = await rig.run(() => `${"*a_ ".repeat(7000)}The end.`);
  await page.visit(`jobs/${job_id}`);
  for (const text of ["*a_ The end.", "so it is shown as written"]) await page.shows(text);
});

test("a job says that it waits for a person, and its page follows a write that ends after it", async () => {
  const job = rig.start(callsInTurn({ name: "ops_restart", args: {} }));
  const id = await job.id();
  const write = await rig.pending(({ job_id }) => job_id === id);
  const page = await signIn(gateway, "admin", { hash: "#/jobs" });
  await page.getByRole("row", { name: `${job.name} waits for a person` }).click();
  await expect.poll(() => badgeOf(page).innerText()).toBe("waits for a person");
  expect(await cli("jobs", "list")).toMatch(new RegExp(`${id} +waits for a person`));
  expect(await cli("jobs", "show", id)).toContain(`Waits for ops_restart (approval ${write.id})`);
  expect((await gateway.api("GET", `/jobs/${id}`)).body).toMatchObject({ state: "running", writes: { pending: 1 } });

  await rig.decide("approve", write);
  await expect.poll(() => rig.stateOf(write)).toBe("dispatching");
  await job.cancel();
  for (const text of ["cancelled, write under way", "A write is still under way", /^Ended$/]) await page.shows(text);
  slow.open();
  await page.shows("Outcome of");
  await expect.poll(() => badgeOf(page).innerText()).toBe("cancelled");
});

test("a job with a write of unknown outcome is not plainly completed until that is settled", async () => {
  const { job_id } = await rig.run(callsInTurn({ name: "ops_purge", args: {} }));
  const page = await signIn(gateway, "admin", { ...WIDTHS.phone, hash: "#/jobs" });
  await page.shows("completed, write unknown");
  await inspect(page, "jobs-unknown");
  await page.visit(`jobs/${job_id}`);
  await page.shows("A write may or may not have happened");
  expect(await badgeOf(page).getAttribute("data-tone")).toBe("bad");
  await inspect(page, "job-unknown");
  const shown = await cli("jobs", "show", job_id);
  expect(shown).toMatch(/^State +completed, write unknown$/m);

  const [, write] = /^To settle ops_purge \(approval (\w+)\)$/m.exec(shown);
  await gateway.api("POST", `/approvals/${write}/settle`, { as: "done" });
  await expect.poll(() => badgeOf(page).getAttribute("data-tone")).toBe("good");
  await page.shows(/^Settled$/);
});
