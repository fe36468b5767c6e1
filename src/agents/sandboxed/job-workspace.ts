import { createReadStream } from "node:fs";
import { join } from "node:path";
import type { Context } from "../../context.ts";
import type { RunRequest } from "../../jobs/agent-runtime.ts";
import { COMMIT_BYTES, PART_BYTES, readBlob, saveBlob } from "../../jobs/files/blobs.ts";
import type { LeftWorkspace } from "../../jobs/files/workspace.ts";
import { sha256OfFile } from "../../lib/files.ts";
import { type FoundFile, findFiles, type LeftOut, putFile } from "../../sandbox/folder.ts";

const MAX_FILES = 2000;
const MAX_LISTED_LEFT_OUT = 20;
const FILES_PER_COMMIT = 64;

export async function fillWorkspace({ store }: Context, folder: string, { files, grant }: RunRequest): Promise<void> {
  for (const file of [...files.inherited, ...files.given])
    if (!grant.signal.aborted) await putFile(folder, file, readBlob(store.read, file));
}

/** Stores what a job has left in its workspace. Every process of its sandbox must be gone. */
export async function storeWorkspace(context: Context, folder: string, request: RunRequest): Promise<LeftWorkspace> {
  const before = new Map([...request.files.inherited, ...request.files.given].map((file) => [file.name, file]));
  const found = await findFiles(folder, (name) => !name.endsWith("__pycache__/"));
  const [changed, unchanged]: [FoundFile[], LeftWorkspace["files"][number][]] = [[], []];
  const depthOf = ({ name }: FoundFile) => name.split("/").length;
  for (const file of found.files.sort((a, b) => depthOf(a) - depthOf(b) || (a.name < b.name ? -1 : 1))) {
    const was = before.get(file.name);
    const isSame = was?.bytes === file.bytes && was.sha256 === (await sha256OfFile(join(folder, file.name)));
    if (!isSame) changed.push(file);
    else if (request.hasSession) unchanged.push({ ...was, executable: file.executable, isOutput: false });
  }

  // What a session already had comes first, so that a new file never costs it an old one.
  const fits = withinBounds(context.settings.current.limits.job_files_bytes, found.leftOut);
  const files = unchanged.filter(fits);
  for (const some of inCommits(changed.filter(fits))) {
    const saving = some.map(async (file) => {
      const blob = await saveBlob(context, createReadStream(join(folder, file.name), { highWaterMark: PART_BYTES }));
      return { ...file, ...blob, isOutput: true };
    });
    files.push(...(await Promise.all(saving)));
  }
  const more = found.leftOut.splice(MAX_LISTED_LEFT_OUT).length;
  if (more > 0) found.leftOut.push({ name: "…", why: `${more} more were left out` });
  return { files, leftOut: found.leftOut };
}

/** Returns a test that takes files while they fit, and lists the others in `leftOut`. A sparse file counts in full. */
function withinBounds(maxBytes: number, leftOut: LeftOut[]) {
  let [count, total] = [0, 0];
  return ({ name, bytes }: FoundFile): boolean => {
    if (count >= MAX_FILES) leftOut.push({ name, why: `only ${MAX_FILES} files are kept` });
    else if (total + bytes > maxBytes)
      leftOut.push({ name, why: `only ${maxBytes} bytes are kept (limits.job_files_bytes)` });
    else {
      [count, total] = [count + 1, total + bytes];
      return true;
    }
    return false;
  };
}

/** Small files that are saved together share a commit. */
function* inCommits(files: readonly FoundFile[]): Generator<FoundFile[]> {
  let [some, bytes]: [FoundFile[], number] = [[], 0];
  for (const file of files) {
    some.push(file);
    bytes += file.bytes;
    if (some.length < FILES_PER_COMMIT && bytes < COMMIT_BYTES) continue;
    yield some;
    [some, bytes] = [[], 0];
  }
  yield some;
}
