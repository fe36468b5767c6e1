// Finds a user's program, and what it needs of this machine: not the files beside it, which may hold that user's keys.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Settings } from "../../../config/settings.ts";
import { expandHome, packagesAround } from "../../../lib/files.ts";
import { findProgram } from "../../../lib/process/find-program.ts";
import { inPlace, linksFrom, type Mount } from "../../../sandbox/mounts.ts";
import { describeNode, type Node } from "../node.ts";
import { SYSTEM_PATH } from "../plan.ts";
import type { CustomSettings } from "./settings.ts";

const LIBRARIES = ["lib", "lib64"];

interface Installation {
  readonly command: readonly [string, ...string[]];
  readonly mounts: readonly Mount[];
  /** The folder of the Node that it is to find first. */
  readonly nodeFolder: string;
}

/** Throws a sentence for the operator. */
export async function findInstallation(
  { source }: Settings,
  { command, args, env }: CustomSettings,
): Promise<Installation> {
  const node = await usersNode(env.PATH);
  // The system's before the user's, where a `python3` may be a version manager's script that cannot work in a sandbox.
  const path = [env.PATH, SYSTEM_PATH, process.env.PATH].filter(Boolean).join(":");
  const program = command === "node" ? node.program : findProgram(expandHome(command), { path, cwd: source.folder });
  if (!program) throw new Error(whyNotFound(command, resolve(source.folder, expandHome(command))));

  const named = new Map(args.filter((arg) => /^\.\/./.test(arg)).map((arg) => [arg, fileIn(source.folder, arg)]));
  return {
    command: [program, ...args.map((arg) => named.get(arg) ?? arg)],
    mounts: [...node.files.map(inPlace), ...[program, ...named.values()].flatMap(mountsFor)],
    nodeFolder: dirname(node.program),
  };
}

const nodes = new Map<string, Promise<Omit<Node, "version">>>();

/**
 * The one on the PATH, for which npm has installed the user's packages. It may be newer than ours. It is looked for once:
 * a server must not get out of its sandbox by putting a `node` of its own there later.
 */
function usersNode(first: string | undefined): Promise<Omit<Node, "version">> {
  const path = [first, process.env.PATH].filter(Boolean).join(":");
  const node = nodes.get(path) ?? lookForNode(path);
  nodes.set(path, node);
  return node;
}

async function lookForNode(path: string): Promise<Omit<Node, "version">> {
  const found = findProgram("node", { path });
  const isAnother = found !== undefined && realpathSync(found) !== process.execPath;
  return (isAnother && (await describeNode(found))) || { program: process.execPath, files: [] };
}

/** Never a folder, in which a service's socket may lie. */
function fileIn(folder: string, arg: string): string {
  const file = resolve(folder, arg);
  if (statSync(file, { throwIfNoEntry: false })?.isFile()) return file;
  throw new Error(
    `Its \`args\` name ${arg}, and ${folder} has no such file. For a path in a job's workspace, leave out the ./`,
  );
}

function whyNotFound(command: string, file: string): string {
  if (command.includes("/") && existsSync(file)) return `${file} cannot be run. Make it a program, with \`chmod +x\`.`;
  const hint = /\s/.test(command) ? "Put its arguments in `args`." : "Install it, or set `command` to its path.";
  return `${command.includes("/") ? `There is no ${file}.` : `There is no ${command} on the PATH.`} ${hint}`;
}

function mountsFor(file: string): Mount[] {
  const links = linksFrom(file);
  const real = realpathSync(file);
  const libraries = /^python[\d.]*$/.test(basename(real)) ? librariesOfPython(dirname(real)) : [];
  return [
    ...links.flatMap(({ source }) => virtualEnvironment(dirname(dirname(source)))),
    ...[...packagesAround(real), ...libraries, real].map(inPlace),
    ...links,
  ];
}

/** The parts of one, as pipx and uv make too, and of the Python behind it. None if the folder is not one. */
function virtualEnvironment(folder: string): Mount[] {
  const [config, python] = [join(folder, "pyvenv.cfg"), join(folder, "bin", "python")];
  if (!existsSync(config) || !existsSync(python)) return [];
  const real = realpathSync(python);
  const madeFrom = /^home\s*=\s*(.+?)\s*$/m.exec(readFileSync(config, "utf8"))?.[1] ?? dirname(real);
  const own = ["pyvenv.cfg", "bin", ...LIBRARIES].map((name) => join(folder, name));
  const behind = [real, ...[dirname(real), madeFrom].flatMap(librariesOfPython)];
  return [...[...own, ...behind].map(inPlace), ...linksFrom(python)];
}

/** Only where the standard library is: a Python may also be linked from a folder of the user's, such as `~/.local/bin`. */
function librariesOfPython(bin: string): string[] {
  const folders = LIBRARIES.map((name) => join(dirname(bin), name)).filter(existsSync);
  const isStandard = (folder: string) => readdirSync(folder).some((name) => existsSync(join(folder, name, "os.py")));
  return folders.some(isStandard) ? folders : [];
}
