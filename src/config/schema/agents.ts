import { z } from "zod";
import { anyText, baseUrl, block, names, text, whole } from "./fields.ts";

export const agentName = z
  .string()
  .regex(/^[A-Za-z][A-Za-z0-9_-]{0,35}$/, "must be up to 36 letters, digits, _ or -, since tools are named after it.");

export const agent = block({
  command: text
    .optional()
    .describe(
      "Managed: the Hermes to start, configure and restart. Unset or `hermes`: the tested one, which is installed privately.",
    ),
  url: baseUrl
    .transform((url) => url.replace(/\/v1$/, ""))
    .optional()
    .describe("Attached: the API server of a Hermes that you run yourself."),
  api_key: text.optional().describe("Attached: its API_SERVER_KEY."),
  model: text.optional().describe("The entry of `models` that it thinks with. Unset: `default`."),
  lanes: whole
    .pipe(z.int().max(256, "must be 256 or fewer."))
    .optional()
    .describe("Jobs at once. Unset: 4 when managed, 0 when attached."),
  toolsets: names.default(["todo", "delegation"]).describe("Hermes's own toolsets, on every platform."),
  standing: text
    .optional()
    .describe("The caller that its Matrix, cron and kanban turns act as. Unset, they get no model."),
  env: z.record(z.string(), anyText).default({}).describe("Environment for a managed Hermes."),
  config: z.record(z.string(), z.unknown()).default({}).describe("Config for a managed Hermes, under Propylon's own."),
})
  .refine(
    (entry) => !(entry.command && entry.url),
    "has both `command` and `url`. Keep `command` to have Hermes managed, or `url` to attach to your own.",
  )
  .superRefine(({ url, standing, env }, context) => {
    if (url || !env.MATRIX_HOMESERVER) return;
    const users = (env.MATRIX_ALLOWED_USERS ?? "").split(",").map((user) => user.trim());
    if (!users.some(Boolean) || users.includes("*")) {
      const message =
        "needs MATRIX_ALLOWED_USERS: the Matrix ids, with commas between, of those whom Hermes may answer.";
      context.addIssue({ code: "custom", path: ["env"], message });
    }
    if (standing === undefined) {
      const message =
        "uses Matrix and has no `standing`, so its chat would get no model. Name the caller that it acts as.";
      context.addIssue({ code: "custom", message });
    }
  })
  .transform((entry) => ({ ...entry, lanes: entry.lanes ?? (entry.url ? 0 : 4) }));

export type AgentSettings = z.output<typeof agent>;

/** The entry of `models` that an agent thinks with. */
export const modelOf = (entry: Pick<AgentSettings, "model"> | undefined): string => entry?.model ?? "default";
