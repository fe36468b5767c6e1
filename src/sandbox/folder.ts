// Files into a sandbox that no job has used yet, and out of one whose processes are all gone.
import { chmod, lstat, mkdir, opendir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileNameFault } from "../lib/text/file-name.ts";

/** A job can make millions. */
const MAX_LOOKED_AT = 50_000;

export interface FoundFile {
  readonly name: string;
  readonly bytes: number;
  readonly executable: boolean;
}

export interface LeftOut {
  readonly name: string;
  /** Continues the words "It was not kept, since". */
  readonly why: string;
}

export async function putFile(
  folder: string,
  { name, executable }: Omit<FoundFile, "bytes">,
  content: Buffer | AsyncIterable<Buffer>,
): Promise<void> {
  await mkdir(dirname(join(folder, name)), { recursive: true });
  await writeFile(join(folder, name), content, { mode: executable ? 0o755 : 0o644 });
}

/**
 * The regular files below `folder` that are `wanted`, the shallowest first. It follows no link and opens no file, so it is
 * safe on whatever a job has left, as long as nothing can change that meanwhile. `unlock` mends modes that shut us out.
 */
export async function findFiles(folder: string, wanted: (name: string) => boolean, { unlock = true } = {}) {
  const found = { files: [] as FoundFile[], leftOut: [] as LeftOut[], isWhole: true };
  const folders = [""];
  let lookedAt = 0;
  for (const below of folders) {
    if (unlock) await chmod(`${folder}/${below}`, 0o700);
    for await (const entry of await opendir(`${folder}/${below}`)) {
      if (++lookedAt > MAX_LOOKED_AT) {
        found.leftOut.push({ name: below || ".", why: `only ${MAX_LOOKED_AT} files and folders are looked at` });
        return { ...found, isWhole: false };
      }
      const name = below + entry.name;
      if (!wanted(entry.isDirectory() ? `${name}/` : name)) continue;
      const fault = fileNameFault(name);
      if (fault) found.leftOut.push({ name: name.toWellFormed().slice(0, 200), why: `its name ${fault}` });
      else if (entry.isDirectory()) folders.push(`${name}/`);
      else if (!entry.isFile()) found.leftOut.push({ name, why: "it is not a regular file" });
      else {
        const { size, mode } = await lstat(join(folder, name));
        if (unlock && !(mode & 0o400)) await chmod(join(folder, name), mode | 0o400);
        found.files.push({ name, bytes: size, executable: (mode & 0o100) !== 0 });
      }
    }
  }
  return found;
}
