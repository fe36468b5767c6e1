import { z } from "zod";
import { amount, block, httpUrl, seconds, text } from "./fields.ts";

const anchor = z.union([block({ file: text }), block({ url: httpUrl })], {
  error: "must be { file: PATH } or { url: URL }.",
});

export const audit = block({
  anchors: z.array(anchor).default([]).describe("Where signed checkpoints are sent."),
  anchor_seconds: seconds.default(120).describe("How often."),
  keep_content_days: amount.default(30).describe("How long prompts, arguments and results are kept."),
});
