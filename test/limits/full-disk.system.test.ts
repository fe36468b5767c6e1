// Jobs, model calls and decisions on a disk that is really full, Hermes's home included. Mounting a tmpfs needs root.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verifyLogOf } from "../audit/sample.ts";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { chatText, MIB, post } from "./rig.ts";

const DISK_BYTES = 64 * MIB;

test("on a full disk nothing new starts, a cancel and a denial still hold, and all goes on once there is room", {
  timeout: 400_000,
}, async () => {
  const folder = scratchFolder();
  const disk = join(folder, "data");
  mkdirSync(disk);
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "tmpfs", disk]);
  cleanUp(() => execFileSync("umount", ["--lazy", disk]));
  const upstream = await startUpstream({ pay: () => "paid" });
  const model = await startScriptedModel(({ task }) => (task === "Linger" ? { text: "Well", end: "hang" } : "Done."));
  const gateway = await startGateway(
    {
      models: model.models(),
      agents: { hermes: await managedHermes({ lanes: 2 }) },
      servers: { bank: upstream.entry },
      callers: { app: { tools: ["*"], models: ["*"] } },
    },
    { folder },
  );
  await agentsUp(gateway);
  const chat = () => post(`${gateway.agentUrl}/v1/chat/completions`, "app", chatText("Hello"));
  const decide = (verb, { approval_id }) => gateway.api("POST", `/approvals/${approval_id}/${verb}`);
  const unwanted = (await gateway.call("app", "bank_pay", { to: "unwanted" })).json;
  const wanted = (await gateway.call("app", "bank_pay", { to: "wanted" })).json;
  const { job_id } = (await gateway.call("app", "hermes_ask", { prompt: "Linger", async_mode: true })).json;
  const lingering = () => model.requests.find(({ task }) => task === "Linger");
  await expect.poll(lingering, { timeout: 120_000 }).toBeDefined();
  const asked = model.requests.length;

  expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(DISK_BYTES))).toThrow("ENOSPC");
  const why = expect.stringMatching(/audit log.*disk is full/);
  // The database's files may still have a little room of their own.
  await expect.poll(async () => (await gateway.call("app", "hermes_check")).text).toEqual(why);
  expect(await chat()).toEqual({ status: 503, text: why });
  expect((await gateway.call("app", "hermes_execute_task", { task: "Anything" })).text).toEqual(why);
  expect(await decide("approve", wanted)).toMatchObject({ status: 503, body: { error: { message: why } } });
  expect((await gateway.api("GET", "/status")).body.log_error).toEqual(why);
  expect([model.requests.length, upstream.calls.length]).toEqual([asked, 0]);

  expect(await decide("deny", unwanted)).toMatchObject({ status: 200, body: { state: "denied" } });
  expect((await gateway.call("app", "hermes_cancel", { job_id })).json).toMatchObject({ status: "cancelled" });
  await expect.poll(() => lingering().closed.aborted).toBe(true);

  rmSync(join(disk, "filler"));
  await expect.poll(chat).toMatchObject({ status: 200 });
  await expect.poll(() => gateway.entries({ event: "job.ended", job_id })).toMatchObject([{ outcome: "cancelled" }]);
  expect(await decide("approve", unwanted)).toMatchObject({ status: 409 });
  await decide("approve", wanted);
  await expect.poll(() => upstream.calls.map(({ args }) => args.to)).toEqual(["wanted"]);
  expect((await gateway.call("app", "hermes_execute_task", { task: "Again" })).json).toMatchObject({ result: "Done." });
  expect(await verifyLogOf(gateway)).toMatchObject({ kind: "export", unsigned: 0 });
});
