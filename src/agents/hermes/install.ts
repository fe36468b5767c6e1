import { hash } from "node:crypto";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { sleep, systemClock } from "../../lib/async/index.ts";
import { expandHome } from "../../lib/files.ts";
import { findProgram } from "../../lib/process/find-program.ts";
import { drainOutput, startChild } from "../../lib/process/start-child.ts";
import type { Lock } from "../../store/store.ts";
import type { InstallOptions } from "../kind.ts";
import type { HermesSettings } from "./settings.ts";

export const HERMES_VERSION = "0.19.0";

const PYTHONS = ["python3", "python3.13", "python3.12", "python3.11", "python"];
const IS_SUPPORTED = "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))";
/** How this machine finds its Python and its package index. */
const INSTALLER_ENV = /^(PIP_|PYENV_|XDG_|ASDF_|MISE_|CFLAGS$|LDFLAGS$)/;

/** Hermes's API server needs aiohttp, and none of the extras that we always want brings it. The others are for jobs' scripts. */
const PACKAGES = ["aiohttp>=3.14,<4", "pandas", "matplotlib"];
/** Marks an installation that has those. */
const COMPLETE = `.complete-${hash("sha256", PACKAGES.join()).slice(0, 8)}`;

type Wanted = Partial<Pick<HermesSettings, "command" | "env">>;

/**
 * The program to start for a managed agent. Any `command` but `hermes` is taken as it is. Otherwise it is the tested
 * Hermes, never the PATH's: one that an image brings, or the private one. Undefined when that is not installed yet.
 */
export function findHermes({ command = "hermes", env = {} }: Wanted): string | undefined {
  if (command !== "hermes") return command;
  if (process.env.PROPYLON_HERMES) return process.env.PROPYLON_HERMES;
  const extras = extrasFor(env);
  return isInstalled(extras) ? join(folderFor(extras), "bin", "hermes") : undefined;
}

/** As `findHermes`, installing the private one when it must. */
export async function ensureHermes(agent: Wanted = {}, options: InstallOptions = {}): Promise<string> {
  return findHermes(agent) ?? installHermes(extrasFor(agent.env ?? {}), options);
}

/** Puts the pinned Hermes in a private environment under the user's cache folder, unless it is there. Returns its program. */
export async function installHermes(extras: readonly string[], options: InstallOptions = {}): Promise<string> {
  const folder = folderFor(extras);
  const lock = isInstalled(extras) ? undefined : await waitForLock(extras, options);
  try {
    if (!isInstalled(extras)) await install(folder, extras, options);
  } finally {
    await lock?.release();
  }
  return join(folder, "bin", "hermes");
}

const extrasFor = (env: HermesSettings["env"]) => (env.MATRIX_HOMESERVER ? ["mcp", "matrix"] : ["mcp"]);
const cacheFolder = () => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "propylon");
const nameFor = (extras: readonly string[]) => ["hermes", HERMES_VERSION, ...extras].join("-");
const folderFor = (extras: readonly string[]) => join(cacheFolder(), nameFor(extras));

// `python` is a link to the system's, so an upgrade that removes that one is noticed, and mended by installing again.
const isInstalled = (extras: readonly string[]) =>
  [COMPLETE, "bin/python"].every((file) => existsSync(join(folderFor(extras), file)));

/** Hermes starts in its workspace, where a path that is relative to the settings would lead nowhere. */
export const programAt = (program: string, { source }: Settings, { env }: HermesSettings): string =>
  program.includes("/")
    ? resolve(source.folder, expandHome(program))
    : (findProgram(program, { path: env.PATH }) ?? program);

async function waitForLock(extras: readonly string[], { onProgress, signal }: InstallOptions): Promise<Lock> {
  const { tryFileLock } = await import("../../store/sqlite/file-lock.ts");
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    const lock = tryFileLock(join(cacheFolder(), "locks"), nameFor(extras));
    if (lock) return lock;
    if (tries === 0) onProgress?.("Waiting for another process that is installing Hermes");
    await sleep(systemClock, 500, signal);
  }
}

async function install(folder: string, extras: readonly string[], { onProgress, signal }: InstallOptions) {
  onProgress?.(`Installing Hermes ${HERMES_VERSION} in ${folder}`);
  // One that lacks only some packages is added to, since another gateway may be running it.
  const isUsable =
    existsSync(join(folder, "bin/python")) && readdirSync(folder).some((name) => name.startsWith(".complete"));
  if (!isUsable) await makeEnvironment(folder, signal);
  const requirements = [`hermes-agent[${extras.join(",")}]==${HERMES_VERSION}`, ...PACKAGES];
  const pip = ["-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--progress-bar=off"];
  await run(join(folder, "bin", "python"), [...pip, ...requirements], signal, (line) => {
    const fetched = /^Collecting ([\w.-]+)/.exec(line)?.[1];
    if (fetched) onProgress?.(`Fetching ${fetched}`);
    else if (line.startsWith("Installing collected")) onProgress?.("Unpacking and compiling");
  }).catch((error) => {
    const hint = extras.includes("matrix") ? " Matrix needs libolm: on Debian or Ubuntu, install libolm-dev." : "";
    throw failure(`pip could not install Hermes ${HERMES_VERSION}.${hint}`, error);
  });
  writeFileSync(join(folder, COMPLETE), "");
  onProgress?.(`Installed Hermes ${HERMES_VERSION}`);
}

async function makeEnvironment(folder: string, signal: AbortSignal | undefined): Promise<void> {
  const python = await findPython(signal);
  rmSync(folder, { recursive: true, force: true });
  await run(python, ["-m", "venv", folder], signal).catch((error) => {
    throw failure(`${python} could not make a virtual environment. On Debian or Ubuntu, install python3-venv.`, error);
  });
}

async function findPython(signal: AbortSignal | undefined): Promise<string> {
  for (const python of PYTHONS) {
    try {
      await run(python, ["-c", IS_SUPPORTED], signal);
      return python;
    } catch {
      signal?.throwIfAborted();
    }
  }
  throw new PropylonError(
    "unavailable",
    `Hermes needs Python 3.11, 3.12 or 3.13, and the PATH has none (tried ${PYTHONS.join(", ")}). ` +
      "Install one, or set the agent's `command` to a Hermes of your own.",
  );
}

async function run(command: string, args: string[], signal?: AbortSignal, onLine?: (line: string) => void) {
  signal?.throwIfAborted();
  const env = Object.entries(process.env).filter((entry): entry is [string, string] => INSTALLER_ENV.test(entry[0]));
  const child = startChild({ command, args, env: Object.fromEntries(env) });
  const lastLines = drainOutput(child, onLine);
  const stop = () => void child.stop(0);
  signal?.addEventListener("abort", stop);
  const how = await child.ended;
  signal?.removeEventListener("abort", stop);
  await child.stop(0);
  if (child.process.exitCode !== 0) throw new Error([`It ${how}.`, ...lastLines()].join("\n"));
}

const failure = (what: string, cause: unknown) => new PropylonError("unavailable", `${what} ${messageOf(cause)}`);
