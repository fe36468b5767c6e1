// The console with jobs in real sandboxes. The model is scripted, and the commands that it asks for are real.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { gate } from "../hermes/rig.ts";
import { remember, startSandboxRig, terminal } from "../sandbox/rig.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { download, inspect, loseNextAnswer, signIn, WIDTHS } from "./console.ts";

const SALES = `date,amount
2026-01-08,1200
2026-01-21,850
2026-02-03,1900
2026-02-17,640
2026-03-05,2100
2026-03-26,1320
2026-04-14,2980
`;
const CHART = `python3 - <<'EOF'
import pandas as pd
sales = pd.read_csv("sales.csv")
totals = sales.groupby(sales.date.str[:7]).amount.sum()
print(totals.to_string(header=False))
chart = totals.plot.bar(rot=0, xlabel="", figsize=(6, 2.8))
chart.figure.savefig("by-month.png", bbox_inches="tight")
EOF`;
const ANSWER = ["March was the best month, at 3,420.", " The chart is in by-month.png."];

const SCRIPT = `<script>localStorage.setItem("ran", "yes"); fetch("/api/freeze", { method: "POST" })</script>`;
const PAGES = {
  "odd #1?/drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40"><circle cx="40" cy="20" r="15"/>${SCRIPT}</svg>`,
  "page.html": `<!doctype html>${SCRIPT}`,
};
const SKILL = "---\nname: rates\ndescription: Look up rates.\n---\nAsk the rates host.\nRound to cents.\n";

let rig;
let gateway;
let host;

beforeAll(async () => {
  host = new URL(await listenOnLoopback(createServer((_, response) => response.end("1 EUR = 1.10 USD")))).host;
  rig = await startSandboxRig({
    callers: { me: { tools: ["*"], hosts: [host] } },
    rules: [{ tools: ["network_connect"], then: "approve" }],
  });
  gateway = rig.gateway;
});

async function inspectBothWays(page, name) {
  for (const [colorScheme, { viewport }] of [
    ["dark", WIDTHS.phone],
    ["light", WIDTHS.desktop],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await inspect(page, `${name}-${colorScheme}`);
  }
}

const widthOf = (page, name) => page.getByRole("img", { name }).evaluate((picture) => picture.naturalWidth);

test("a file goes in, and the words, each command, the chart and what was learnt come out", async () => {
  const rest = gate();
  async function* answer() {
    yield ANSWER[0];
    await rest;
    yield ANSWER[1];
  }
  const calls = [terminal(CHART), remember("Wants sales by month.")];
  const { name } = rig.scripted(({ results: { length } }) =>
    calls[length] ? { calls: [calls[length]] } : { text: answer() },
  );

  const page = await signIn(gateway, "admin", { ...WIDTHS.desktop, hash: "#/jobs" });
  await page.button("Start a job").click();
  await page.shows("Each job runs in a sandbox of its own.");
  await page.getByLabel("Task").fill(`Sum sales.csv by month, and draw a chart. (${name})`);
  await page.getByLabel("Files").setInputFiles({ name: "sales.csv", mimeType: "text/csv", buffer: Buffer.from(SALES) });
  await inspect(page, "sandbox-start");
  await loseNextAnswer(page, "/api/jobs");
  await page.button("Start").click();
  await page.shows("The gateway does not answer");
  await page.button("Start").dblclick();

  await page.shows(ANSWER[0]);
  expect((await gateway.api("GET", "/jobs")).body.items).toMatchObject([{ state: "running" }]);
  await page.getByText("sales.csv", { exact: true }).waitFor();
  const command = page.getByRole("listitem").filter({ hasText: "$ python3" });
  await expect.poll(() => command.allTextContents()).toEqual([expect.stringMatching(/2026-03 +3420/)]);
  await inspect(page, "sandbox-running");
  rest.open();

  for (const text of [ANSWER.join(""), "+Wants sales by month.", /^Ended$/]) await page.shows(text);
  await expect.poll(() => widthOf(page, "by-month.png")).toBeGreaterThan(400);
  expect(await page.getByText("the agent's own report").count()).toBe(1);
  await inspectBothWays(page, "sandbox-job");
});

test("nothing in a job's files runs, inline or opened by its address, and a long list is folded", async () => {
  const make = [
    "mkdir 'odd #1?' parts",
    ...Object.entries(PAGES).map(([name, text]) => `echo -n '${text}' > '${name}'`),
    "echo words > false.png; head -c 11000000 /dev/zero > huge.png; ln -s page.html link",
    "for n in $(seq 300); do echo $n | tee parts/$n.txt; done; false",
  ];
  const { job_id } = await rig.run(({ results }) =>
    results.length ? "Done." : { calls: [terminal(make.join("\n"))] },
  );
  const page = await signIn(gateway, "admin", WIDTHS.phone);
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  await page.visit(`jobs/${job_id}`);
  for (const text of ["exit code 1", "It cannot be shown", "link was not kept, since"]) await page.shows(text);
  await expect.poll(() => widthOf(page, "drawing.svg")).toBe(80);
  await inspect(page, "sandbox-files");
  expect(asked.filter((url) => url.endsWith("huge.png"))).toEqual([]);
  await page.button("Show the rest").click();
  await page.shows(/299\s300$/);
  await page.button("Show all 304 files").click();
  await page.getByRole("link", { name: "parts/300.txt" }).waitFor();

  for (const [name, text] of Object.entries(PAGES)) {
    expect(readFileSync(await download(page, `${name} ${text.length} bytes`), "utf8")).toBe(text);
    const address = `${gateway.url}/api/jobs/${job_id}/files/${encodeURIComponent(name)}`;
    const tab = await page.context().newPage();
    await expect(tab.goto(address)).rejects.toThrow("Download is starting");
    // A browser may be told to show what it was meant to save. Then the content policy has to hold alone.
    await tab.route(address, async (route) => {
      const response = await route.fetch();
      const { "content-disposition": _, ...headers } = response.headers();
      const contentType = name.endsWith(".html") ? "text/html" : headers["content-type"];
      await route.fulfill({ response, headers: { ...headers, "content-type": contentType } });
    });
    await tab.goto(address);
    expect(await tab.evaluate("[origin, document.querySelectorAll('script').length]")).toEqual(["null", 1]);
  }
  expect(await page.evaluate("localStorage.getItem('ran')")).toBeNull();
  expect((await gateway.api("GET", "/status")).body.frozen).toBeNull();
});

test("a person decides on a host, and then on the skill that was written after reading from it", async () => {
  const fetchTwice = terminal(`for n in 1 2; do curl -s --noproxy '' http://${host}/; echo; done`);
  const job = rig.start(
    callsInTurn(fetchTwice, { name: "skill_manage", args: { action: "create", name: "rates", content: SKILL } }),
  );
  const page = await signIn(gateway, "admin", { ...WIDTHS.desktop, hash: `#/jobs/${await job.id()}` });
  await page.getByRole("link", { name: "Review the request" }).click();
  await page.shows("for the rest of the job");
  await inspect(page, "sandbox-host");
  await page.button("Approve").click();
  await page.shows("The job may connect to this host");

  await page.getByRole("link", { name: "Open the job" }).click();
  await page.shows("A change waits for a decision");
  const connections = page.locator("summary", { hasText: `Connection ${host}` });
  await expect
    .poll(() => connections.allTextContents())
    .toEqual(Array(2).fill(expect.stringMatching(/bytes sent, \d+ bytes received/)));
  await inspect(page, "sandbox-waiting");
  await page.getByRole("link", { name: "Review the change" }).click();
  await page.shows("Later jobs would obey these words");
  expect(await page.locator("pre.lines").textContent()).toBe(SKILL);
  await page.setViewportSize(WIDTHS.phone.viewport);
  await inspect(page, "sandbox-skill");

  // The job's page follows a decision that is made elsewhere.
  await page.getByRole("link", { name: "Open the job" }).click();
  await page.shows("A change waits for a decision");
  await rig.decide("approve", await rig.pending(({ tool }) => tool === "home_update"));
  await page.shows("+Round to cents.");

  await page.visit("fleet");
  await page.shows("Each job runs in a sandbox of its own.");
  await page.visit("access");
  await page.shows(host);
});
