// Real programs that tests run against. Each is installed on first use and kept; one that cannot be had fails the test.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { tryFileLock } from "../../src/store/sqlite/file-lock.ts";

const PEERS = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "propylon", "peers");
const run = (command, args) => promisify(execFile)(command, args, { maxBuffer: 1 << 26 });

/** Calls `install(folder)` once for this name and recipe, however many test files ask at once. Returns the folder. */
async function installOnce(name, recipe, install) {
  const folder = join(
    PEERS,
    `${name}-${createHash("sha256").update(JSON.stringify(recipe)).digest("hex").slice(0, 8)}`,
  );
  const done = join(folder, ".complete");
  while (!existsSync(done)) {
    const lock = tryFileLock(join(PEERS, "locks"), name);
    if (!lock) {
      await setTimeout(500);
      continue;
    }
    try {
      if (existsSync(done)) break;
      rmSync(folder, { recursive: true, force: true });
      await install(folder);
      mkdirSync(folder, { recursive: true });
      writeFileSync(done, "");
    } finally {
      await lock.release();
    }
  }
  return folder;
}

/** The `bin` folder of a Python environment with these packages. */
export async function pythonPeer(name, requirements) {
  const folder = await installOnce(name, requirements, async (target) => {
    await run("python3", ["-m", "venv", target]);
    await run(join(target, "bin", "pip"), ["install", "--quiet", ...requirements]);
  });
  return join(folder, "bin");
}

/** The `bin` folder of a conda-forge environment with these packages. */
export async function condaPeer(name, packages) {
  const create = (target) =>
    run("micromamba", ["create", "--yes", "--quiet", "--prefix", target, "-c", "conda-forge", ...packages]);
  return join(await installOnce(name, packages, create), "bin");
}

/** The folder of an npm package at this version, kept apart from our own dependencies. */
export async function npmPeer(name, version) {
  const install = (target) => run("npm", ["install", "--ignore-scripts", "--prefix", target, `${name}@${version}`]);
  return join(await installOnce(name, version, install), "node_modules", name);
}

export const findProgram = (name) =>
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);

/** The path of a program that the system must provide. `.ci/run` installs these. */
export function systemProgram(name, debianPackage = name) {
  const path = findProgram(name);
  if (!path) throw new Error(`This test needs ${name} on the PATH. On Debian: apt-get install ${debianPackage}`);
  return path;
}
