import { existsSync, lstatSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { AGENT_KINDS } from "../../agents/index.ts";
import { cacheFolder } from "../../agents/shared/install.ts";
import type { Settings } from "../../config/settings.ts";
import { expandHome, packagesAround, realPath } from "../../lib/files.ts";
import { findProgram } from "../../lib/process/find-program.ts";
import { privatePaths } from "../../sandbox/mounts.ts";
import type { Exceptions } from "../../sandbox/server-mounts.ts";

const INSTALLATION = resolve(fileURLToPath(new URL("../../..", import.meta.url)));
/** What is run, or built from. A clone's other folders, such as `docs`, may be given to a server. */
const CODE = ["dist", "src", "console", "scripts", "deploy", "node_modules", ".git"];

/** What a stdio server may not read, and what it may not change: our secrets, and the code that is run with them. */
export function offLimits(settings: Settings): Exceptions {
  const users = AGENT_KINDS.flatMap((kind) => kind.usersFiles?.() ?? []);
  const commands = [...settings.agents.values()].flatMap((entry) => [
    ...("command" in entry ? [entry.command].flat().slice(0, 1) : []),
    ...("node" in entry ? [entry.node] : []),
  ]);
  const programs = [...commands, ...users.flatMap(({ programs }) => programs)].flatMap((command) =>
    typeof command === "string" ? (findProgram(expandHome(command), { cwd: settings.source.folder }) ?? []) : [],
  );
  return {
    hidden: [...privatePaths(settings), ...users.flatMap(({ secrets }) => secrets)],
    readOnly: [
      ...CODE.map((name) => join(INSTALLATION, name)),
      ...packagesAround(INSTALLATION),
      process.execPath,
      cacheFolder(),
      ...users.flatMap(({ code }) => code),
      ...programs.flatMap(installationOf),
    ],
    sealed: [INSTALLATION],
  };
}

/** Only what exists can be made read-only. Otherwise a server could make it first, with an agent of its own inside. */
export function makeCacheFolder(): void {
  try {
    mkdirSync(cacheFolder(), { recursive: true });
  } catch {
    // Then a server cannot make it either.
  }
}

/** The program, with its Python environment or its npm packages. A link is kept by keeping the folder that it is in. */
function installationOf(program: string): string[] {
  const file = realPath(program);
  const environments = [program, file].map((path) => dirname(dirname(path)));
  return [
    file,
    ...(lstatSync(program).isSymbolicLink() ? [dirname(program)] : []),
    ...environments.filter((folder) => existsSync(join(folder, "pyvenv.cfg"))),
    ...packagesAround(file),
  ];
}
