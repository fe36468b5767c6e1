// What a stdio server sees of the host's files, as arguments for bubblewrap: everything, with exceptions.
import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin, realPath } from "../lib/files.ts";
import { isShownBeside, withLinkTargets } from "./mounts.ts";

export interface Exceptions {
  /** Neither read nor written. They need not exist yet. */
  readonly hidden: readonly string[];
  /** Read-only, with all that is below them. */
  readonly readOnly: readonly string[];
  /** Folders whose own files and list of entries are read-only, while their subfolders stay writable. */
  readonly sealed: readonly string[];
}

const kindOf = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/**
 * Those named as sealed, and each that holds a hidden file. A mount over the file itself would drop away when that is
 * replaced by a rename, as editors do. So its folder is made anew, out of the other entries.
 */
export function sealedFolders({ hidden, sealed }: Exceptions): string[] {
  const secrets = withLinkTargets(hidden);
  const holders = secrets.filter((secret) => !kindOf(secret)?.isDirectory()).map(dirname);
  return [...new Set([...sealed.map(realPath), ...holders])].filter(
    (folder) => existsSync(folder) && isShownBeside(secrets, folder),
  );
}

export function serverMounts(exceptions: Exceptions): string[] {
  const secrets = withLinkTargets(exceptions.hidden);
  const isShown = (path: string) => isShownBeside(secrets, path);
  const readOnly = [...new Set(exceptions.readOnly.filter(existsSync).map(realPath))].filter(isShown);
  const sealed = sealedFolders(exceptions);
  const emptied = [...new Set(secrets)].filter(
    (secret) => existsSync(secret) && isShown(dirname(secret)) && !sealed.includes(dirname(secret)),
  );

  function entry(path: string): string[] {
    const kind = kindOf(path);
    if (kind?.isSymbolicLink()) return ["--symlink", readlinkSync(path), path];
    // A write to a file would be lost without a word, once that file had been replaced outside.
    const isWritable = kind?.isDirectory() && !readOnly.some((folder) => isWithin(folder, path));
    return [isWritable ? "--dev-bind-try" : "--ro-bind-try", path, path];
  }
  const entriesOf = (folder: string) => readdirSync(folder).map((name) => join(folder, name));

  // Each is bound from the host, and covers what was mounted below it. So the outer ones go first.
  const mounts = [
    ...readOnly.map((path) => ({ path, args: ["--ro-bind", path, path] })),
    ...sealed.map((path) => ({ path, args: ["--tmpfs", path, ...entriesOf(path).filter(isShown).flatMap(entry)] })),
    ...emptied.map((path) => ({ path, args: ["--tmpfs", path] })),
  ].sort((one, other) => one.path.length - other.path.length);

  return [
    ...["--dev-bind", "/", "/"],
    ...holdInPlace([...secrets, ...mounts.map(({ path }) => path)]),
    ...mounts.flatMap(({ args }) => args),
    ...[...sealed, ...emptied].flatMap((folder) => ["--remount-ro", folder]),
  ];
}

/**
 * A server could move a folder above these paths aside, and put its own in that place. A mount point cannot be moved,
 * even once another mount covers it. So the inner ones go first, and a file can still be renamed from one to the next.
 */
function holdInPlace(paths: readonly string[]): string[] {
  const above = (path: string): string[] => (basename(dirname(path)) ? [dirname(path), ...above(dirname(path))] : []);
  return [...new Set(paths.flatMap(above))]
    .filter(existsSync)
    .sort((one, other) => other.length - one.length)
    .flatMap((folder) => ["--dev-bind", folder, folder]);
}
