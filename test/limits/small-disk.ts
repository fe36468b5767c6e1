// A small disk that the gateway itself fills. Mounting a tmpfs needs root.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect } from "vitest";
import { verifyLogOf } from "../audit/sample.ts";
import { startGateway } from "../support/gateway.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { MIB, TOOLS } from "./rig.ts";

export const DISK_BYTES = 32 * MIB;
export const ADVICE = /disk is full.*lower audit\.keep_content_days/;
export const OLD_DATA = gunzipSync(readFileSync(new URL("../fixtures/0.1.0/propylon.db.gz", import.meta.url)));

export async function onSmallDisk(more = {}) {
  const folder = scratchFolder();
  const disk = join(folder, "data");
  mkdirSync(disk);
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "tmpfs", disk]);
  cleanUp(() => execFileSync("umount", ["--lazy", disk]));
  const upstream = await startUpstream({ ...TOOLS, secret: readTool(({ bytes }) => "private ".repeat(bytes / 8)) });
  const keeping = (keep_content_days, tools = ["*"]) => ({
    servers: { s: upstream.entry },
    callers: { app: { tools } },
    audit: { keep_content_days },
    ...more,
  });
  const gateway = await startGateway(keeping(36_500), { folder, start: false });
  const free = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
  const ping = async () => (await gateway.call("app", "s_ping")).text;

  return {
    gateway,
    upstream,
    keeping,
    free,
    ping,
    file: join(disk, "propylon.db"),
    /** With results, the first of them larger than the reserve. Something else then takes the last bytes. */
    async fill() {
      expect((await gateway.call("app", "s_secret", { bytes: 6 * MIB })).isError).toBeUndefined();
      while (!(await gateway.call("app", "s_secret", { bytes: MIB })).isError);
      this.takeTheRest();
      await expect.poll(ping).toMatch(ADVICE);
    },
    takeTheRest() {
      expect(() => appendFileSync(join(disk, "filler"), Buffer.alloc(DISK_BYTES + 1))).toThrow("ENOSPC");
    },
    async expectFreed() {
      await expect.poll(ping).toBe("pong");
      await expect.poll(free).toBeGreaterThan(DISK_BYTES / 2);
      await expect.poll(() => readFileSync(this.file).includes("private private")).toBe(false);
      expect(await verifyLogOf(gateway)).toMatchObject({ kind: "export", unsigned: 0 });
      const db = new Database(this.file, { readonly: true });
      expect(db.pragma("integrity_check", { simple: true })).toBe("ok");
      db.close();
    },
  };
}
