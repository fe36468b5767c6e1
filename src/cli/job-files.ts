import {
  accessSync,
  constants,
  createReadStream,
  createWriteStream,
  lstatSync,
  mkdirSync,
  renameSync,
  statSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, PropylonError } from "../core/index.ts";
import type { UploadView } from "../http/admin/routes/jobs/files.ts";
import type { JobView } from "../http/admin/routes/jobs/views.ts";
import { backupName, draftFile, sha256OfFile } from "../lib/files.ts";
import { escapeLine } from "../lib/text/escape.ts";
import { fileNameFault, foldersOf } from "../lib/text/file-name.ts";
import { findFiles } from "../sandbox/folder.ts";
import type { ApiClient } from "./command.ts";

/** Uploads each file under its own name, and each folder with the regular files in it. */
export async function uploadFiles(api: ApiClient, paths: readonly string[]) {
  const found = (await Promise.all(paths.map(filesAt))).flat();
  const files: { name: string; upload: string }[] = [];
  for (const { name, path } of found) {
    const { id } = await api.json<UploadView>("POST", "/uploads", createReadStream(path)).catch((error) => {
      throw new PropylonError(error.code ?? "failed", `No job was started: ${path}: ${messageOf(error)}`);
    });
    files.push({ name, upload: id });
  }
  return files;
}

async function filesAt(path: string): Promise<{ name: string; path: string }[]> {
  const name = basename(resolve(path));
  try {
    if (!statSync(path).isDirectory()) {
      accessSync(path, constants.R_OK);
      return [{ name, path }];
    }
    const { files, leftOut } = await findFiles(path, () => true, { unlock: false });
    for (const { name, why } of leftOut)
      process.stderr.write(`${escapeLine(`${join(path, name)} is left out, since ${why}.`)}\n`);
    return files.map((file) => ({ name: `${name}/${file.name}`, path: join(path, file.name) }));
  } catch (error) {
    throw new PropylonError("invalid", `No job was started: ${path} cannot be read (${Object(error).code}).`);
  }
}

export function makeFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new PropylonError("invalid", `Files cannot be saved in ${folder} (${Object(error).code}). Nothing was done.`);
  }
}

/** Lines that tell of a job's files. */
export function describeFiles({ files, files_left_out }: JobView, folder = ""): string[] {
  return [
    ...(files ?? []).map(({ name, bytes }) => `${join(folder, name)} (${bytes.toLocaleString("en")} bytes)`),
    ...files_left_out.map(({ name, why }) => `${name} was not kept, since ${why}.`),
  ].map(escapeLine);
}

/** Saves a job's files in a folder, and returns a line for each. An agent chose their names, so none replaces a file for good. */
export async function downloadFiles(api: ApiClient, job: JobView, folder: string): Promise<string[]> {
  const moved: string[] = [];
  for (const { name, sha256 } of job.files ?? []) {
    const path = join(folder, name);
    const isLink = (below: string) => lstatSync(join(folder, below), { throwIfNoEntry: false })?.isSymbolicLink();
    if (fileNameFault(name) || foldersOf(name).some(isLink))
      throw new PropylonError(
        "conflict",
        `${path} would lead out of ${folder}, so it and the files after it were not saved.`,
      );
    const there = lstatSync(path, { throwIfNoEntry: false });
    if (there?.isFile() && (await sha256OfFile(path)) === sha256) continue;

    mkdirSync(dirname(path), { recursive: true });
    const draft = draftFile(join(dirname(path), ".download"));
    try {
      const body = await api.stream("GET", `/jobs/${job.id}/files/${encodeURIComponent(name)}`);
      await pipeline(body, createWriteStream(draft.path, { flags: "wx" }));
      if ((await sha256OfFile(draft.path)) !== sha256)
        throw new PropylonError("failed", `${name} did not arrive whole.`);
      if (there) moved.push(escapeLine(`The ${path} that was there is now ${moveAside(path)}.`));
      renameSync(draft.path, path);
    } finally {
      draft.discard();
    }
  }
  return [...describeFiles(job, folder), ...moved];
}

function moveAside(path: string): string {
  const aside = backupName(path);
  renameSync(path, aside);
  return aside;
}
