import { expect, test } from "vitest";
import { startRig } from "../hermes/rig.ts";
import { managedHermes } from "../support/hermes.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

test("on lanes, a schedule is approved, run, given an allowance, paused and deleted, at a desk and on a phone", async () => {
  const post = await startUpstream({ mail: () => "Sent." });
  const rig = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 2 }) },
    servers: { post: post.entry },
    callers: { me: { tools: ["*"] } },
    schedules: { "weekly-report": { cron: "30 17 29 2 *", caller: "me", task: "Sum up the week.", max_cost_usd: 0 } },
    limits: { schedule_failures: 1 },
  }));
  const { gateway } = rig;
  const briefing = rig.scripted(callsInTurn({ name: "post_mail", args: { to: "me@example.com", text: "News" } }));
  const args = {
    name: "Morning <b>briefing</b>",
    cron: "0 8 29 2 *",
    timezone: "Europe/Lisbon",
    task: `Mail me the news (${briefing.name}).`,
    hosts: ["*.wikipedia.org"],
    max_cost_usd: 0.2,
  };
  const asking = rig.start(callsInTurn({ name: "schedule_create", args }));
  await gateway.api("POST", "/schedules/weekly-report/run");
  const request = await rig.pending(({ tool }) => tool === "schedule_create");
  const page = await signIn(gateway, "admin", { hash: `#/inbox/${request.id}`, ...WIDTHS.desktop });
  async function inspectBoth(name) {
    for (const { viewport } of [WIDTHS.phone, WIDTHS.desktop]) {
      await page.setViewportSize(viewport);
      await inspect(page, name);
    }
  }

  await page.shows("At 08:00, on day 29 of the month, in February (Europe/Lisbon)");
  expect(await page.getByRole("button", { name: /^Allow / }).count()).toBe(0);
  await inspectBoth("schedule-request");
  await page.button("Approve").click();
  await asking.ended;

  await page.getByRole("link", { name: /^Jobs/ }).click();
  await page.shows("1 schedule has stopped");
  await inspectBoth("jobs-with-schedules");
  await page.getByRole("link", { name: "Schedules", exact: true }).click();
  await page.shows("Paused, since it keeps failing");
  const card = page.getByRole("listitem").filter({ hasText: args.name });
  await card.getByRole("button", { name: "Run now" }).click();
  await page.visit(`inbox/${(await rig.pending(({ tool }) => tool === "post_mail")).id}`);
  await page.button("Allow for this schedule").click();
  await expect.poll(() => post.calls).toHaveLength(1);

  await page.visit("schedules");
  await card.getByText("completed").waitFor();
  await card.getByText("$0.0004 last time, of $0.20 a run").waitFor();
  await inspectBoth("schedules");
  await card.getByRole("link", { name: /now|ago/ }).click();
  await page.getByRole("link", { name: args.name }).click();
  await page.button("Pause").click();
  await page.button("Resume").waitFor();
  await inspectBoth("schedule");
  await page.button("Delete").click();
  await page.button("Delete it").click();
  await expect.poll(async () => (await gateway.api("GET", "/schedules")).body.items).toHaveLength(1);
  expect((await gateway.api("GET", "/allowances?all=true")).body.items).toMatchObject([
    { for: "schedule", state: "revoked" },
  ]);
});
