// A disk that the gateway has filled is freed by keeping content for less time.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onSmallDisk } from "./small-disk.ts";

test("a reload with a shorter keep_content_days frees the disk, and is on record before the next call", async () => {
  const rig = await onSmallDisk();
  const { gateway, keeping } = rig;
  await gateway.start();
  await rig.fill();

  gateway.write(keeping(0, ["s_*"]));
  expect((await gateway.api("POST", "/reload")).body.error.message).toContain("cannot change who may do what");
  gateway.write(keeping(0));
  expect(await gateway.api("POST", "/reload")).toMatchObject({ status: 200 });
  await rig.expectFreed();
  const entries = await gateway.entries();
  const after = entries.slice(entries.findIndex(({ reason }) => reason === "reload"));
  expect(after.filter(({ tool }) => tool === "s_ping")).not.toEqual([]);
});

test("a first start on a disk that is already full says so, and works once there is room", async () => {
  const { gateway, takeTheRest, file, ping } = await onSmallDisk();
  takeTheRest();
  const refused = await gateway.cli(["serve"]);
  expect(refused.stderr).toMatch(/^Could not open the data in \S+: ENOSPC: no space left on device[^\n]*\n$/);

  rmSync(join(file, "../filler"));
  await gateway.start();
  expect(await ping()).toBe("pong");
});
