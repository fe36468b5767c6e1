import { hash } from "node:crypto";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../core/index.ts";
import { expandHome } from "../../lib/files.ts";
import { findProgram } from "../../lib/process/find-program.ts";
import type { InstallOptions } from "../kind.ts";
import { cacheFolder, installFailure, installOnce, runInstaller, variablesLike } from "../shared/install.ts";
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
  const wanted = { title: "Hermes", folder, isInstalled: () => isInstalled(extras) };
  await installOnce(wanted, options, () => install(folder, extras, options));
  return join(folder, "bin", "hermes");
}

const extrasFor = (env: HermesSettings["env"]) => (env.MATRIX_HOMESERVER ? ["mcp", "matrix"] : ["mcp"]);
const folderFor = (extras: readonly string[]) => join(cacheFolder(), ["hermes", HERMES_VERSION, ...extras].join("-"));

// `python` is a link to the system's, so an upgrade that removes that one is noticed, and mended by installing again.
const isInstalled = (extras: readonly string[]) =>
  [COMPLETE, "bin/python"].every((file) => existsSync(join(folderFor(extras), file)));

/** Hermes starts in its workspace, where a path that is relative to the settings would lead nowhere. */
export const programAt = (program: string, { source }: Settings, { env }: HermesSettings): string =>
  program.includes("/")
    ? resolve(source.folder, expandHome(program))
    : (findProgram(program, { path: env.PATH }) ?? program);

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
    throw installFailure(`pip could not install Hermes ${HERMES_VERSION}.${hint}`, error);
  });
  writeFileSync(join(folder, COMPLETE), "");
  onProgress?.(`Installed Hermes ${HERMES_VERSION}`);
}

async function makeEnvironment(folder: string, signal: AbortSignal | undefined): Promise<void> {
  const python = await findPython(signal);
  rmSync(folder, { recursive: true, force: true });
  await run(python, ["-m", "venv", folder], signal).catch((error) => {
    throw installFailure(
      `${python} could not make a virtual environment. On Debian or Ubuntu, install python3-venv.`,
      error,
    );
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

function run(command: string, args: string[], signal?: AbortSignal, onLine?: (line: string) => void) {
  return runInstaller({ command, args, env: variablesLike(INSTALLER_ENV) }, signal, onLine);
}
