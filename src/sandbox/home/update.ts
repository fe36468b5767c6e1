// The arguments of `home_update`, the write that saves what a job changed in its home.
import { isUtf8 } from "node:buffer";
import { z } from "zod";
import type { HomeFile } from "./merge.ts";

export const HOME_UPDATE = "home_update";

export const changedFile = z.strictObject({
  path: z.string(),
  text: z.string().optional(),
  base64: z.base64().optional(),
  executable: z.literal(true).optional(),
  removed: z.literal(true).optional(),
});

export const homeUpdate = z.strictObject({
  from_version: z.int().min(0).describe("The version that the job started with."),
  files: z.array(changedFile).describe("Each file that it changed, as it left it."),
  after_reading: z
    .array(z.string())
    .optional()
    .describe("Set for a change to skills or persona: the servers and hosts that the job had read from."),
});

export type ChangedFile = z.output<typeof changedFile>;

export function toChangedFile(path: string, file: HomeFile | undefined): ChangedFile {
  if (!file) return { path, removed: true };
  const { content, executable } = file;
  const body = isUtf8(content) ? { text: content.toString() } : { base64: content.toString("base64") };
  return { path, ...body, ...(executable && { executable }) };
}

/** With our secrets blanked, since a home is copied into sandboxes. */
export function fromChangedFile(file: ChangedFile, redact: (text: string) => string): HomeFile | undefined {
  const { text, base64 = "", executable = false, removed } = file;
  if (removed) return undefined;
  return { content: text === undefined ? Buffer.from(base64, "base64") : Buffer.from(redact(text)), executable };
}
