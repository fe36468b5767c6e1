import { beforeAll, expect, test } from "vitest";
import { propylon, startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { download, inspect, loseNextAnswer, shownCommand, signIn, WIDTHS } from "./console.ts";

const TASK = "Checkout errors doubled after today's deploy. Find the cause, and roll back if it is ours.";
const ROLLBACK = { service: "payments", to_release: "2.41.0", reason: "Card errors rose from 0.4% to 9% with 2.42.0" };
const ANSWER = "Release 2.42.0 cut the card processor's timeout to 2 s. I rolled payments back to 2.41.0.";

let ops;
let gateway;

beforeAll(async () => {
  ops = await startUpstream({
    error_rates: readTool(() => ({ "2.41.0": 0.004, "2.42.0": 0.09 })),
    roll_back: () => "Rolled back.",
  });
  const turns = [
    { calls: [{ name: "ops_error_rates", args: { service: "payments" } }], usage: { input: 4200, output: 90 } },
    { calls: [{ name: "ops_roll_back", args: ROLLBACK }], usage: { input: 5100, output: 240 } },
    { text: ANSWER, usage: { input: 5400, output: 130 } },
  ];
  const model = await startScriptedModel(({ task, results }) =>
    task.includes("for ever") ? { end: "hang" } : turns[results.length],
  );
  gateway = await startGateway({
    models: model.models({ price: { input: 3, output: 15 } }),
    agents: { hermes: await managedHermes({ lanes: 2 }) },
    servers: { ops: ops.entry },
    callers: { laptop: { tools: ["hermes_*", "ops_*"], limits: { job_usd: 0.25, job_steps: 12, job_seconds: 600 } } },
    operators: { oncall: { role: "admin" } },
  });
  await agentsUp(gateway);
});

async function startJob(page, task) {
  await page.getByRole("link", { name: "Jobs", exact: true }).click();
  await page.button("Start a job").click();
  await page.getByLabel("Task").fill(task);
  await inspect(page, "start-job");
  // Neither a lost answer nor a double click may start it twice.
  await loseNextAnswer(page, "/api/jobs");
  await page.button("Start").click();
  await page.shows("The gateway does not answer");
  await page.button("Start").dblclick();
  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  expect(
    (await gateway.api("GET", "/jobs")).body.items.filter((job) => job.task === task && !job.finished_at),
  ).toHaveLength(1);
  return page.url().split("/").at(-1);
}

test.each(Object.keys(WIDTHS))(
  "at %s width an operator watches a Hermes job, approves its write, and gets a receipt that verifies",
  { timeout: 300_000 },
  async (width) => {
    const page = await signIn(gateway, "oncall", WIDTHS[width]);
    const sent = ops.callsOf("roll_back").length;
    const id = await startJob(page, TASK);
    await page.shows("Waiting for a decision");
    await page.shows("Asked for approval of");
    await inspect(page, "job-running");

    await page.getByRole("link", { name: "Review the request" }).click();
    for (const text of [TASK, ROLLBACK.reason]) await page.shows(text);
    await inspect(page, "approval");
    expect(ops.callsOf("roll_back")).toHaveLength(sent);
    await page.button("Approve").click();
    await page.shows("It happened once.");
    expect(ops.callsOf("roll_back").slice(sent)).toMatchObject([{ args: ROLLBACK }]);

    await page.getByRole("link", { name: "Open the job" }).click();
    for (const text of [ANSWER, "approved by oncall", "$0.051", /^Ended$/]) await page.shows(text);
    await inspect(page, "job");
    const receipt = await download(page, "Receipt");
    const verified = await propylon([...(await shownCommand(page, receipt)), "--json"]);
    expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining(id) });

    await page.locator("summary", { hasText: "Called ops_error_rates" }).click();
    await page.shows("0.004");
    await inspect(page, "job-step");
    await page.visit("spend");
    await page.getByRole("heading", { name: "Cost by model" }).waitFor();
    await inspect(page, "spend");
  },
);

test("a running job is cancelled from its page", async () => {
  const page = await signIn(gateway, "oncall", WIDTHS.desktop);
  const id = await startJob(page, "Think for ever.");
  await page.button("Cancel job").click();
  await page.button("Stop it").click();
  await page.getByRole("heading", { name: "Receipt" }).waitFor();
  expect((await gateway.api("GET", `/jobs/${id}`)).body.state).toBe("cancelled");
  await page.visit("jobs");
  await page.getByRole("row", { name: /Think for ever.*cancelled/ }).waitFor();
  await inspect(page, "jobs");
  await page.setViewportSize(WIDTHS.phone.viewport);
  await inspect(page, "jobs");
});

test("a job that met its cost limit is resumed with more money, and the two link to each other", async () => {
  const page = await signIn(gateway, "oncall", WIDTHS.phone);
  const { id } = (await gateway.api("POST", "/jobs", { task: "Think for ever.", max_cost_usd: 0.001 })).body;
  await page.goto(`${gateway.url}/#/jobs/${id}`);

  await page.button("Resume").click();
  await page.getByLabel("More money").fill("5");
  await inspect(page, "resume-job");
  await page.button("Resume it").click();

  await page.shows("Its cost limit is $0.25, not $5.00");
  const resumed = (await gateway.api("GET", `/jobs/${page.url().split("/").at(-1)}`)).body;
  expect(resumed).toMatchObject({ resumes: id, operator: "oncall", limits: { max_cost_usd: 0.25 } });
  await page.getByRole("link", { name: `Job ${id.slice(0, 8)}` }).click();
  await page.getByRole("link", { name: "See the job that carries it on" }).waitFor();
  expect(await page.button("Resume").count()).toBe(0);
  await inspect(page, "resumed-job");
  await gateway.api("POST", `/jobs/${resumed.id}/cancel`);
});
