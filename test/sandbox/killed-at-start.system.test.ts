import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { expect, test } from "vitest";

const built = (path) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);

// The limits are read a second time once bubblewrap has its first process, and before that is let go on.
const DIE_AT_START = `
import { systemClock } from ${built("lib/async/clock.js")};
import { readOnly, systemMounts } from ${built("sandbox/mounts.js")};
import { startSandbox } from ${built("sandbox/start-sandbox.js")};
let reads = 0;
await startSandbox({
  get limits() {
    if (++reads === 2) process.kill(process.pid, "SIGKILL");
    return { disk_mb: 10, memory_mb: 200, processes: 50 };
  },
  mounts: readOnly(systemMounts(), []), env: {}, files: {}, command: ["/bin/sh", "-c", "sleep 100", process.env.MARK],
}, systemClock, new AbortController().signal);`;

test("a gateway that is killed while a sandbox starts leaves nothing of it running", async () => {
  const MARK = randomUUID();

  const gateway = spawn(process.execPath, ["--input-type=module", "-e", DIE_AT_START], {
    env: { ...process.env, MARK },
  });

  expect(await once(gateway, "exit")).toEqual([null, "SIGKILL"]);
  await expect.poll(() => spawnSync("pgrep", ["-f", MARK]).status, { timeout: 15_000, interval: 200 }).toBe(1);
});
