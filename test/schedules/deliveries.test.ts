import { createHmac, randomBytes } from "node:crypto";
import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import { expect, test, vi } from "vitest";
import { saveBlob } from "../../src/jobs/files/blobs.ts";
import { systemClock } from "../../src/lib/async/clock.ts";
import { post } from "../../src/schedules/post.ts";
import { ADMIN } from "../jobs/rig.ts";
import { cleanUp } from "../support/scratch.ts";
import { createWorld, DAILY, FAILURE, morning, startReceiver, startSchedules } from "./rig.ts";

const to = ({ url }, more = {}) => ({ ...DAILY, deliver: [{ url }], ...more });

test("a URL gets the result and every byte of its files, signed, and its path is stored nowhere", async () => {
  const receiver = await startReceiver();
  const deliver = [{ url: `${receiver.url}/hook/private-path`, secret: "a-secret-of-ours" }];
  const rig = await startSchedules({ schedules: { news: { ...DAILY, deliver } } }, { sandboxed: true });
  await rig.at(morning(1));
  const run = await rig.nthRun(1);
  const contents = { 'a "chart".png': randomBytes(600_001), "empty.txt": Buffer.alloc(0) };
  const files = [];
  for (const [name, content] of Object.entries(contents))
    files.push({ ...(await saveBlob(rig, Readable.from([content]))), name, executable: false, isOutput: true });

  await rig.finish(run, { kind: "completed", output: "Olá ☀️", workspace: { files, leftOut: [] } });

  await expect.poll(() => rig.events("schedule.delivered")).toMatchObject([{ outcome: "ok", of: run.grant.job.id }]);
  const [{ path, headers, body }] = receiver.tries;
  expect(receiver.taken).toMatchObject([
    { event: "job.ended", schedule: { name: "news" }, job_id: run.grant.job.id, state: "completed", result: "Olá ☀️" },
  ]);
  expect(receiver.taken[0].files.map(({ name, base64 }) => [name, base64])).toEqual(
    Object.entries(contents).map(([name, content]) => [name, content.toString("base64")]),
  );
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  expect(headers["webhook-signature"]).toBe(
    `v1,${createHmac("sha256", "a-secret-of-ours").update(signed).digest("base64")}`,
  );
  expect(path).toBe("/hook/private-path");
  for await (const { row } of rig.store.dump())
    expect(Object.values(row).filter((cell) => String(cell).includes("private-path"))).toEqual([]);
});

test("a URL that hangs holds up no other, and gets its own in order after a restart, under the same id", async () => {
  const [dead, alive] = [await startReceiver(), await startReceiver()];
  dead.status = "hang";
  const world = createWorld();
  const settings = {
    schedules: { a: to(dead, { task: "a" }), b: to(alive, { task: "say b" }) },
    limits: { schedule_failures: 1 },
  };
  const rig = await world.start(settings);

  await rig.at(morning(1));
  await rig.finish(await rig.agent.runOf("a"), FAILURE);
  await expect.poll(() => dead.tries).toHaveLength(1);
  await rig.at(morning(2));
  await expect.poll(() => alive.taken).toMatchObject([{ result: "b" }, { result: "b" }]);
  await rig.close("kill");
  dead.status = 200;
  await world.start(settings);

  await expect
    .poll(() => dead.taken)
    .toMatchObject([
      { event: "job.ended", state: "failed", reason: "agent_error", error: "The agent gave up.", files: [] },
      { event: "schedule.paused", reason: "failures" },
    ]);
  expect(dead.tries[1].headers["webhook-id"]).toBe(dead.tries[0].headers["webhook-id"]);
});

test("a refused delivery is tried again, follows no redirect, waits out a freeze, and is dropped after a day", async () => {
  const receiver = await startReceiver();
  receiver.status = 307;
  const rig = await startSchedules({ schedules: { news: to(receiver, { cron: "0 8 1 * *", task: "say hi" }) } });
  const tries = async () => (await rig.store.read.selectFrom("deliveries").select("tries").execute())[0]?.tries;
  await rig.approvals.freeze(ADMIN);
  await rig.at(morning(1));
  await expect.poll(tries).toBe(0);
  await rig.ended("ann", (await rig.start("ann", "say meanwhile")).job_id);
  expect(receiver.tries).toEqual([]);

  await rig.approvals.unfreeze(ADMIN);
  await expect.poll(tries).toBe(1);
  await rig.pass(60_000);
  await expect.poll(tries).toBe(2);
  await rig.pass(86_400_000);

  await expect
    .poll(() => rig.events("schedule.delivered"))
    .toMatchObject([{ outcome: "dropped", error: expect.stringMatching(/answered 307/) }]);
  expect(new Set(receiver.tries.map(({ path }) => path))).toEqual(new Set(["/"]));
});

test("a URL that a job gave is not connected to when its name leads to this machine", async () => {
  const receiver = await startReceiver();
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, "lookup")
    .mockImplementation((name, ...rest) => lookup(name === "hook.test" ? "127.0.0.1" : name, ...rest));
  syncBuiltinESMExports();
  cleanUp(() => [spy.mockRestore(), syncBuiltinESMExports()]);
  const url = receiver.url.replace("127.0.0.1", "hook.test");
  const rig = await startSchedules();
  await rig.approved(await rig.job(), "schedule_create", {
    name: "Out",
    cron: DAILY.cron,
    task: "say hi",
    deliver: [url],
  });

  await rig.at(morning(1));

  const troubles = () => rig.store.read.selectFrom("deliveries").select("trouble").execute();
  await expect.poll(troubles).toEqual([{ trouble: expect.stringContaining("hook.test has no public address") }]);
  expect(receiver.tries).toEqual([]);
  // It is the guard that stops it: the same post arrives where that admits the address.
  const body = { bytes: 2, read: () => Readable.from(["{}"]) };
  await post(
    systemClock,
    { url, guard: (address) => address === "127.0.0.1" },
    "id",
    body,
    new AbortController().signal,
  );
  expect(receiver.taken).toEqual([{}]);
});
