import { z } from "zod";
import { amount, block, httpUrl, seconds, text } from "./fields.ts";

const anchor = block({
  file: text.optional().describe("Each checkpoint is appended to this file. Relative to the settings file."),
  url: httpUrl.optional().describe("Each checkpoint is posted here, as plain text."),
  headers: z.record(z.string(), text).default({}).describe("Sent to `url`."),
}).refine(({ file, url }) => (file === undefined) !== (url === undefined), "must have either `file` or `url`.");

export const audit = block({
  anchors: z.array(anchor).default([]).describe("Where signed checkpoints are sent."),
  anchor_seconds: seconds.default(120).describe("How often a log that has grown is signed and anchored."),
  keep_content_days: amount.default(30).describe("How long prompts, arguments and results are kept."),
});
