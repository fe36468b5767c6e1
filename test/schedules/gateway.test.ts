import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { DAILY, morning, startReceiver } from "./rig.ts";
import { startWithStandIn } from "./stand-in.ts";

test("a kill just before or just after a tick's commit gives one job", async () => {
  const order = join(scratchFolder(), "kill-at");
  const nodeArgs = ["--import", new URL("./kill-at-tick.mjs", import.meta.url).href];
  const { gateway, tasks, setClock } = await startWithStandIn(
    { schedules: { news: DAILY } },
    { env: { KILL_AT: order }, nodeArgs },
  );

  for (const [at, when] of ["before", "after"].entries()) {
    writeFileSync(order, when);
    const exited = once(gateway.process, "exit");
    setClock(morning(at + 1));
    expect(await exited).toEqual([null, "SIGKILL"]);
    await gateway.start();

    await expect.poll(() => gateway.entries({ event: "job.ended", outcome: "completed" })).toHaveLength(at + 1);
    expect((await gateway.api("GET", "/schedules/news")).body.next_run_at).toBe(
      new Date(morning(at + 2)).toISOString(),
    );
    expect(await gateway.entries({ event: "job.accepted" })).toHaveLength(at + 1);
    expect(tasks).toHaveLength(at + 1);
  }
});

test("operators list, run, pause and resume by their roles, hear of a failing one, and find all paused after a restore", async () => {
  const receiver = await startReceiver();
  const { gateway } = await startWithStandIn({
    schedules: { news: { ...DAILY, timezone: "Europe/Lisbon" }, "bad one": { ...DAILY, task: "fail" } },
    operators: { oncall: { role: "approver" }, reader: { role: "auditor" } },
    limits: { schedule_failures: 1 },
    notify: { webhook: { url: receiver.url, secret: "a-webhook-secret" } },
  });
  const statusOf = async (method, path, as) => (await gateway.api(method, `/schedules${path}`, undefined, as)).status;
  const view = async (name) => (await gateway.api("GET", `/schedules/${name}`, undefined, "reader")).body;
  expect(await statusOf("POST", "/news/pause", "reader")).toBe(403);
  expect(await statusOf("POST", "/news/run", "oncall")).toBe(403);
  expect(await statusOf("POST", "/nothing/run", "admin")).toBe(404);
  expect(await statusOf("DELETE", "/news", "oncall")).toBe(409);

  const asked = { tool: "schedule_list", caller: "ann", in_job: true };
  expect((await gateway.api("POST", "/explain", asked)).body).toMatchObject({ state: "allow" });

  expect((await gateway.cli(["schedules", "run", "bad one"])).stdout).toMatch(/^Started bad one\. .*jobs show \w{8}/);
  await gateway.api("POST", "/schedules/news/run");
  await expect.poll(() => view("news")).toMatchObject({ last_job: { state: "completed", schedule: { name: "news" } } });
  const { id } = await view("bad%20one");
  await expect
    .poll(() => receiver.taken)
    .toMatchObject([
      { event: "schedule.paused", reason: "failures", schedule: id, link: `${gateway.url}/#/schedules/${id}` },
    ]);
  const { stdout } = await gateway.cli(["schedules", "list"], "reader");
  expect(stdout).toMatch(
    /news +active +ann +At 08:00, every day \(Europe\/Lisbon\) +Tuesday 1 January 2030, 08:00 +completed/,
  );
  expect(stdout).toContain('The schedule "bad one" is paused, since it failed.');
  const job = (await view("news")).last_job.id;
  expect((await gateway.cli(["jobs", "show", job])).stdout).toMatch(/^Schedule +news \(\w{12}\)$/m);

  const archive = join(scratchFolder(), "backup.gz");
  expect((await gateway.cli(["backup", archive])).code).toBe(0);
  await gateway.stop();
  expect((await gateway.cli(["restore", archive])).code).toBe(0);
  await gateway.start();

  expect(await view("news")).toMatchObject({ state: "paused", pause: { reason: "restore" }, last_job: { id: job } });
  expect((await gateway.api("GET", "/status")).body.stopped_schedules).toBe(2);
  expect((await gateway.cli(["schedules", "resume", "news"], "oncall")).stdout).toContain(
    "next runs on Tuesday 1 January",
  );
});
