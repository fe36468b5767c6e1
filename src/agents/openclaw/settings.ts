import { z } from "zod";
import { block, text } from "../../config/schema/fields.ts";
import { sandboxedFields, startedByUs } from "../sandboxed/settings.ts";

export const openclawSettings = block({
  kind: z.literal("openclaw").describe("The kind of agent."),
  node: text
    .refine((path) => /^~?\//.test(path), "must be a whole path, such as /opt/node/bin/node.")
    .optional()
    .describe(
      "The Node to run it with. Unset: the gateway's own if that will do, or else the first on the PATH that will.",
    ),
  ...sandboxedFields,
}).transform(startedByUs);

export type OpenClawSettings = z.output<typeof openclawSettings>;
