import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { CLI } from "../support/gateway.ts";
import { hermesProgram, processesIn, refusingProxy } from "../support/hermes.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";

const AT_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

test.each([
  ["yes", "y\r", 0, "one record for each approval"],
  ["no", "\r", 0, "The write was denied, and the API has no new record"],
  ["Ctrl-C", "\x03", 1, "The demo was interrupted"],
])(
  "at a terminal the demo asks, and takes %s for an answer",
  { timeout: 600_000 },
  async (_name, keys, code, words) => {
    const folder = scratchFolder();
    const env = { ...process.env, ...(await refusingProxy()).env, TMPDIR: folder };
    const demo = spawn(
      "python3",
      ["-c", AT_A_TERMINAL, process.execPath, CLI, "demo", "--hermes", await hermesProgram()],
      { env },
    );
    cleanUp(() => demo.kill());
    let screen = "";
    demo.stdout.on("data", (piece) => (screen += piece));
    await expect.poll(() => screen, { timeout: 300_000, interval: 200 }).toContain("Approve it? [y/N]");

    demo.stdin.write(keys);

    expect(await once(demo, "exit"), screen).toEqual([code, null]);
    await expect.poll(() => screen).toContain(words);
    await expect.poll(() => processesIn(folder)).toEqual([]);
    expect(readdirSync(folder).filter((name) => name.startsWith("propylon-"))).toEqual([]);
  },
);
