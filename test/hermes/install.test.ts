// The installer's own logic, against a Python that is a shell script. Every Hermes test runs what the real one installs.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { ensureHermes } from "../../src/agents/hermes/install.ts";
import { scratchFolder } from "../support/scratch.ts";

afterEach(vi.unstubAllEnvs);

function machine({ python = true } = {}) {
  const folder = scratchFolder();
  const [bin, log] = [join(folder, "bin"), join(folder, "pip.log")];
  const program = (name, body) =>
    writeFileSync(join(bin, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}`, { mode: 0o755 });
  mkdirSync(bin);
  program("python3", "exit 1");
  if (python) {
    program(
      "python3.12",
      `case "$2" in
        venv) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
        pip) echo "$@" >> ${log}; echo "Collecting aiohttp>=3"; [ ! -e ${folder}/offline ] || { echo "No route" >&2; exit 1; } ;;
      esac`,
    );
  }
  vi.stubEnv("PATH", bin);
  vi.stubEnv("XDG_CACHE_HOME", folder);
  return { folder, bin, program, installs: () => readFileSync(log, "utf8").trim().split("\n") };
}

test("two that install at once get one pinned Hermes, with progress, from the first Python that will do", async () => {
  const { folder, installs } = machine();
  const steps = [];
  const install = () => ensureHermes({}, { onProgress: (step) => steps.push(step) });

  const programs = await Promise.all([install(), install()]);

  expect(new Set(programs)).toEqual(new Set([join(folder, "propylon/hermes-0.19.0-mcp/bin/hermes")]));
  expect(installs()).toEqual([expect.stringContaining("hermes-agent[mcp]==0.19.0 aiohttp")]);
  expect(steps).toContain("Fetching aiohttp");
});

test("an agent on Matrix gets the extra", async () => {
  const { installs } = machine();
  await ensureHermes({ env: { MATRIX_HOMESERVER: "https://example.com" } });
  expect(installs()).toEqual([expect.stringContaining("hermes-agent[mcp,matrix]==0.19.0")]);
});

test("the tested Hermes is installed even beside one on the PATH, unless an image brings it; any other command is the user's", async () => {
  const { folder, program } = machine();
  program("hermes", "");
  expect(await ensureHermes({ command: "hermes" })).toBe(join(folder, "propylon/hermes-0.19.0-mcp/bin/hermes"));

  vi.stubEnv("PROPYLON_HERMES", "/image/hermes");
  expect(await ensureHermes()).toBe("/image/hermes");
  expect(await ensureHermes({ command: "/opt/hermes" })).toBe("/opt/hermes");
});

test("an install that failed says why, and is not taken for a finished one", async () => {
  const { folder, installs } = machine();
  writeFileSync(join(folder, "offline"), "");
  await expect(ensureHermes()).rejects.toThrow(/pip could not install Hermes 0\.19\.0[\s\S]*No route/);

  rmSync(join(folder, "offline"));
  await ensureHermes();
  expect(installs()).toHaveLength(2);
});

test("with no Python that will do, the error names the versions", async () => {
  machine({ python: false });
  await expect(ensureHermes()).rejects.toThrow("Hermes needs Python 3.11, 3.12 or 3.13");
});
