import { createReadStream } from "node:fs";
import { join } from "node:path";
import type { Context } from "../../context.ts";
import type { RunRequest } from "../../jobs/agent-runtime.ts";
import { COMMIT_BYTES, PART_BYTES, readBlob, saveBlob } from "../../jobs/files/blobs.ts";
import type { StoredFile } from "../../jobs/files/file-sets.ts";
import type { LeftWorkspace } from "../../jobs/files/workspace.ts";
import { backOff, sleep } from "../../lib/async/clock.ts";
import { sha256OfFile } from "../../lib/files.ts";
import { clashesWith } from "../../lib/text/file-name.ts";
import { type FoundFile, findFiles, type LeftOut, putFile } from "../../sandbox/folder.ts";

const MAX_FILES = 2000;
const MAX_LISTED_LEFT_OUT = 20;
const FILES_PER_COMMIT = 64;
const MAX_TRIES = 5;

export async function fillWorkspace({ store }: Context, folder: string, { files, grant }: RunRequest): Promise<void> {
  for (const file of [...files.inherited, ...files.given, ...files.made])
    if (!grant.signal.aborted) await putFile(folder, file, readBlob(store.read, file));
}

/** Stores what a job has left in its workspace. Every process of its sandbox must be gone. */
export async function storeWorkspace(context: Context, folder: string, request: RunRequest): Promise<LeftWorkspace> {
  const before = new Map([...request.files.inherited, ...request.files.given].map((file) => [file.name, file]));
  const { files, leftOut, isWhole } = await findFiles(folder, (name) => !name.endsWith("__pycache__/"));
  const found = new Map(files.map((file) => [file.name, file]));
  const bounds = withinBounds(context.settings.current.limits.job_files_bytes, leftOut);

  // What a session had is given its room first, so that it never loses an old file to a new one, or to a version that does not fit.
  const kept = new Map<string, LeftWorkspace["files"][number]>();
  const isDisplaced = clashesWith(found.keys());
  for (const file of request.hasSession ? before.values() : []) {
    const { executable } = found.get(file.name) ?? file;
    const isThere = found.has(file.name) || (!isWhole && !isDisplaced(file.name));
    if (isThere && bounds.take(file)) kept.set(file.name, { ...file, executable, isOutput: false });
  }

  const changed: FoundFile[] = [];
  const rankOf = ({ name }: FoundFile) => (before.has(name) ? 0 : name.split("/").length);
  for (const file of files.sort((a, b) => rankOf(a) - rankOf(b) || (a.name < b.name ? -1 : 1))) {
    const was = before.get(file.name);
    const isSame = was?.bytes === file.bytes && was.sha256 === (await sha256OfFile(join(folder, file.name)));
    if (!isSame && bounds.take(file)) changed.push(file);
  }

  let isFailing = false;
  for (const some of inCommits(changed)) {
    const saved: StoredFile[] | undefined = isFailing ? undefined : await saveAll(context, folder, some);
    isFailing = !saved;
    for (const file of saved ?? []) kept.set(file.name, { ...file, isOutput: true });
    if (!saved) leftOut.unshift(...some.map(({ name }) => ({ name, why: "the database could not be written" })));
  }
  const more = leftOut.splice(MAX_LISTED_LEFT_OUT).length;
  if (more > 0) leftOut.push({ name: "…", why: `${more} more were left out` });
  return { files: [...kept.values()], leftOut };
}

/** Takes files while they fit, each in the place of any other of its name, and lists the rest in `leftOut`. A sparse file counts in full. */
function withinBounds(maxBytes: number, leftOut: LeftOut[]) {
  const sizes = new Map<string, number>();
  let total = 0;
  return {
    take({ name, bytes }: Omit<FoundFile, "executable">): boolean {
      const next = total - (sizes.get(name) ?? 0) + bytes;
      const why =
        (sizes.size >= MAX_FILES && !sizes.has(name) && `only ${MAX_FILES} files are kept`) ||
        (next > maxBytes && `only ${maxBytes} bytes are kept (limits.job_files_bytes)`);
      if (why) {
        leftOut.push({ name, why });
        return false;
      }
      sizes.set(name, bytes);
      total = next;
      return true;
    },
  };
}

/** It outlasts a database that is briefly away. To wait for good, as an entry does, would keep a full disk's log blocked. */
async function saveAll(context: Context, folder: string, files: readonly FoundFile[]) {
  const save = async (file: FoundFile) => {
    const content = createReadStream(join(folder, file.name), { highWaterMark: PART_BYTES });
    return { ...file, ...(await saveBlob(context, content)) };
  };
  for (let tries = 1; tries <= MAX_TRIES; tries++) {
    try {
      return await Promise.all(files.map(save));
    } catch (err) {
      context.logger.warn({ err }, "A job's files could not be stored.");
      await sleep(context.clock, backOff(tries, 500, 8000));
    }
  }
  return undefined;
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
