// A disk that is really full: a small tmpfs, filled to the last byte. Mounting one needs root.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { verifyLogOf } from "./sample.ts";

const DISK_BYTES = 16 << 20;

test("on a full disk calls stop and say why, a freeze still holds, and all goes on once there is room", async () => {
  const folder = scratchFolder();
  const disk = join(folder, "data");
  mkdirSync(disk);
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "tmpfs", disk]);
  cleanUp(() => execFileSync("umount", [disk]));
  const upstream = await startUpstream({ pay: () => "paid", list: readTool(() => "[]") });
  const settings = {
    servers: { bank: upstream.entry },
    callers: { app: { tools: ["*"] } },
    rules: [{ tools: ["bank_pay"], then: "allow" }],
  };
  const gateway = await startGateway(settings, { folder });
  expect(await gateway.call("app", "bank_pay", { to: "before" })).toMatchObject({ text: "paid" });

  expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(DISK_BYTES))).toThrow("ENOSPC");
  const refused = [await gateway.call("app", "bank_pay", { to: "during" }), await gateway.call("app", "bank_list")];

  for (const { isError, json, text } of refused) {
    expect([isError, json.status]).toEqual([true, "unavailable"]);
    expect(text).toMatch(/audit log.*disk is full/);
  }
  expect(upstream.calls.map(({ args }) => args.to)).toEqual(["before"]);
  expect(await verifyLogOf(gateway)).toMatchObject({ kind: "export", unsigned: 0 });
  expect(await gateway.api("POST", "/freeze")).toMatchObject({ status: 200 });

  rmSync(join(disk, "filler"));
  await expect.poll(() => gateway.call("app", "bank_list")).toMatchObject({ text: "[]" });
  expect((await gateway.call("app", "bank_pay", { to: "frozen" })).json).toMatchObject({ status: "denied" });
  await gateway.api("POST", "/unfreeze");
  await gateway.call("app", "bank_pay", { to: "after" });

  expect(upstream.callsOf("pay").map(({ args }) => args.to)).toEqual(["before", "after"]);
  await expect.poll(() => gateway.entries({ event: "audit.resumed" })).toHaveLength(1);
  expect(await verifyLogOf(gateway)).toMatchObject({ kind: "export", unsigned: 0 });
});
