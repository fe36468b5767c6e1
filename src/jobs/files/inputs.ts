import { hash } from "node:crypto";
import { z } from "zod";
import type { Settings } from "../../config/settings.ts";
import { type Owner, Refusal } from "../../core/index.ts";
import { fileNameFault, foldersOf } from "../../lib/text/file-name.ts";
import type { Db } from "../../store/store.ts";
import { type Blob, insertParts, newBlobId } from "./blobs.ts";
import { inputsOf, type StoredFile, writeSet } from "./file-sets.ts";

const MAX_INPUTS = 1000;

/** A file for a job's workspace: its bytes, or a blob that was uploaded before. */
export interface InputFile {
  readonly name: string;
  readonly content: Buffer | Blob;
}

const fileName = z
  .string()
  .superRefine((name, context) => {
    const message = fileNameFault(name);
    if (message) context.addIssue({ code: "custom", message });
  })
  .describe("Its path in the workspace, such as sales.csv.");

/** A file as a request gives it. */
export const givenFile = z.strictObject({
  name: fileName,
  text: z.string().optional().describe("Its content, if it is text."),
  base64: z
    .string()
    // Node's decoder skips what it does not know, and would hand the job some other file.
    .refine((text) => /^[\w+/\s-]*(=\s*){0,2}$/.test(text), "is not base64")
    .optional()
    .describe("Its content, otherwise."),
});

/** The arguments for a `refine`. */
export const hasOneOf = (...keys: string[]) =>
  [(file: object) => keys.filter((key) => key in file).length === 1, `needs one of ${keys.join(", ")}`] as const;

export const listOfFiles = <File extends z.ZodType>(file: File) =>
  z.array(file).max(MAX_INPUTS).describe("Files to put in the job's workspace.");

export const inputOf = ({ name, text, base64 }: z.output<typeof givenFile>): InputFile => ({
  name,
  content: text === undefined ? Buffer.from(base64 ?? "", "base64") : Buffer.from(text),
});

/** What the record keeps of a file, and what tells one request from another. */
export function factsOf({ name, content }: InputFile) {
  if (!Buffer.isBuffer(content)) return { name, bytes: content.bytes, sha256: content.sha256 };
  return { name, bytes: content.length, sha256: hash("sha256", content) };
}

/** Throws a `Refusal` for files that could not all be in one workspace. */
export function checkInputs(files: readonly ReturnType<typeof factsOf>[], { limits }: Settings): void {
  const names = files.map(({ name }) => name);
  const all = new Set(names);
  const clash = names.find(
    (name, at) => names.indexOf(name) !== at || foldersOf(name).some((folder) => all.has(folder)),
  );
  if (clash !== undefined) {
    const words = `No job was started: ${JSON.stringify(clash)} is the name of two files, or of a file and a folder.`;
    throw new Refusal("invalid_arguments", "file_names", words);
  }
  if (files.reduce((sum, { bytes }) => sum + bytes, 0) > limits.job_files_bytes) {
    const words = `No job was started: its files are larger than ${limits.job_files_bytes} bytes (limits.job_files_bytes).`;
    throw new Refusal("limit_reached", "job_files_bytes", words);
  }
}

export async function storeInputs(db: Db, jobId: string, owner: Owner, files: readonly InputFile[]): Promise<void> {
  const stored: StoredFile[] = [];
  for (const file of files) {
    const blob = Buffer.isBuffer(file.content) ? newBlobId() : file.content.blob;
    if (Buffer.isBuffer(file.content)) await insertParts(db, blob, file.content);
    stored.push({ ...factsOf(file), blob, executable: false });
  }
  await writeSet(db, inputsOf(jobId), owner, stored, null);
}
