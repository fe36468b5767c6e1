// What a sandbox sees of the host's files, as arguments for bubblewrap.
import { existsSync, lstatSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Settings } from "../config/settings.ts";
import { expandHome, isWithin, realPath } from "../lib/files.ts";

/** A host path, and where a sandbox sees it. */
export interface Mount {
  readonly source: string;
  readonly target: string;
  /** Only a link is made, to the real path of `source`, which another mount must show. */
  readonly isLink?: boolean;
}

export const inPlace = (path: string): Mount => ({ source: path, target: path });

/** A program is often reached through links. Each must be there, but not the rest of its folder, such as `~/.local/bin`. */
export function linksFrom(file: string): Mount[] {
  const further = lstatSync(file).isSymbolicLink() ? linksFrom(resolve(dirname(file), readlinkSync(file))) : [];
  return [{ ...inPlace(file), isLink: true }, ...further];
}

const PROGRAMS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];
/** The rest of /etc has the host's accounts, keys and passwords. */
const IN_ETC =
  /^(alternatives|ld\.so\..*|localtime|timezone|os-release|fonts|mime\.types|protocols|services|terminfo|crypto-policies|matplotlibrc|java.*|ImageMagick.*|python3.*)$/;
const CERTIFICATES = [
  "ssl/certs",
  "ssl/cert.pem",
  "ca-certificates",
  "pki/ca-trust",
  "pki/tls/certs",
  "pki/tls/cert.pem",
];

/** The system's programs, and the Node that runs us. */
export function systemMounts(): Mount[] {
  const inEtc = [...readdirSync("/etc").filter((name) => IN_ETC.test(name)), ...CERTIFICATES];
  return [...PROGRAMS, ...inEtc.map((name) => join("/etc", name)), ...ourNode()].map(inPlace);
}

let nodeFiles: string[] | undefined;

function ourNode(): string[] {
  nodeFiles ??= filesOfNode(process.execPath, process.report.getReport() as { sharedObjects: string[] });
  return nodeFiles;
}

/** A Node and the libraries in its report. One by one, since their folders may be a user's own `~/bin` and `~/lib`. */
export const filesOfNode = (program: string, { sharedObjects }: { sharedObjects: readonly string[] }): string[] =>
  [program, ...sharedObjects.filter((file) => /^\/.*\.so[.\d]*$/.test(file))].map((file) => resolve(file));

/** What nothing that we start may read: the settings, their `.env`, the data, and what the user adds. */
export const privatePaths = ({ source, data_dir, private_paths }: Settings): string[] => [
  resolve(source.file),
  join(source.folder, ".env"),
  data_dir,
  ...private_paths.map((path) => resolve(source.folder, expandHome(path))),
];

/** Mounts each that exists read-only, less whatever is `hidden`. One that an earlier mount already shows is skipped. */
export function readOnly(mounts: readonly Mount[], hidden: readonly string[]): string[] {
  const made: Mount[] = [];
  for (const mount of mounts)
    if (existsSync(mount.source) && !made.some(({ target }) => isWithin(target, mount.target))) made.push(mount);
  return made.flatMap((mount) => mountWithout(mount, hidden));
}

/** A secret's backups and an editor's drafts of it, such as `.env.bak`, `propylon.yaml~` and `.propylon.yaml.swp`. */
function isCopyOf(name: string, secret: string): boolean {
  const [before = "", after] = name.split(secret);
  // A plain word, such as `data`, starts the names of files that have nothing to do with it.
  return secret.includes(".") && after !== undefined && /^[.#]?$/.test(before) && /^[.~#_-]/.test(after);
}

/** Each path under its real folder and, where it is a link, the file behind it too. */
export const withLinkTargets = (paths: readonly string[]): string[] =>
  paths.flatMap((path) => [join(realPath(dirname(path)), basename(path)), realPath(path)]);

/** Whether a real path is none of the `secrets`, nor in one, nor a copy of one. */
export const isShownBeside = (secrets: readonly string[], path: string): boolean =>
  !secrets.some((secret) => isWithin(secret, path)) &&
  !secrets.some((secret) => dirname(secret) === dirname(path) && isCopyOf(basename(path), basename(secret)));

/**
 * Binds a path, less whatever is `hidden` in it. A mount over a file would drop away when that file is replaced by a
 * rename, as editors do. So a folder that holds a hidden path is made anew, read-only, out of its other entries.
 */
function mountWithout(mount: Mount, hidden: readonly string[]): string[] {
  const source = realPath(mount.source);
  const secrets = withLinkTargets(hidden);
  if (secrets.some((secret) => isWithin(secret, source))) return [];
  if (mount.isLink) return ["--symlink", source, mount.target];
  const folders = [...new Set(secrets.map(dirname))]
    .filter((folder) => isWithin(source, folder) && existsSync(folder))
    .sort();
  const placeOf = (path: string) => join(mount.target, relative(source, path));
  const isShown = (path: string) => isShownBeside(secrets, path);

  function remake(folder: string): string[] {
    const entries = readdirSync(folder).map((name) => join(folder, name));
    const shown = entries.filter(isShown).flatMap((path) => {
      const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
      return isLink ? ["--symlink", readlinkSync(path), placeOf(path)] : ["--ro-bind-try", path, placeOf(path)];
    });
    return ["--tmpfs", placeOf(folder), ...shown];
  }

  const remade = folders.filter(isShown);
  return [
    ...(remade.includes(source) ? [] : ["--ro-bind", source, mount.target]),
    ...remade.flatMap(remake),
    ...remade.flatMap((folder) => ["--remount-ro", placeOf(folder)]),
  ];
}

/** Differs once a path has been replaced, which a mount that was made earlier would not show. */
export const identityOf = ({ source }: Mount): number | undefined => statSync(source, { throwIfNoEntry: false })?.ino;
