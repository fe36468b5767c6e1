import { z } from "zod";
import { anyText, block, text } from "../../../config/schema/fields.ts";
import { fileNameFault } from "../../../lib/text/file-name.ts";
import { sandboxedFields, startedByUs } from "../settings.ts";

const inHome = text
  .transform((path) => path.replace(/^~\/|^\.\//, "").replace(/\/$/, ""))
  .refine(
    (path) => !fileNameFault(path) && !/[*,“”‘’]|^~/.test(path),
    "must be one path in its home folder, such as notes.md or .config/agent, with no wildcard.",
  );

const content = z.union([anyText, z.record(z.string(), z.json())], {
  error: "must be text, or a mapping that is to be written as JSON.",
});

const hostName = text
  .transform((name) => name.toLowerCase())
  .refine((name) => /^[\w*-]+(\.[\w*-]+)*$/.test(name), "must be a host's name, such as example.com or *.example.com.");

export const customSettings = (kind: string) =>
  block({
    kind: z.literal(kind).describe("The kind of agent."),
    command: text.describe("Its program: a name on the PATH, or a path from the settings' folder."),
    args: z
      .array(anyText, "must be a list, such as [acp].")
      .default([])
      .describe("Its arguments. One that starts with `./` names a file beside the settings, which its jobs then see."),
    ...sandboxedFields,
    files: z
      .record(inHome, content)
      .default({})
      .describe("Files to write in its home folder, by path: text, or a mapping that is written as JSON."),
    keep: z
      .array(inHome, "must be a list, such as [notes.md].")
      .default([])
      .describe("The files and folders in its home folder that are kept for each owner."),
    housekeeping: z
      .array(hostName, "must be a list, such as [example.com].")
      .default([])
      .describe("The hosts of its updates and telemetry. They are refused without asking anybody."),
  }).transform(startedByUs);

export type CustomSettings = z.output<ReturnType<typeof customSettings>>;
