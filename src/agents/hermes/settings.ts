import { homedir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { anyText, baseUrl, block, names, text, whole } from "../../config/schema/fields.ts";
import type { Settings } from "../../config/settings.ts";

/** Hermes starts no run on fewer tokens. With a smaller model, the backend's context error sets off its compression. */
export const MIN_CONTEXT = 64_000;

export const hermesSettings = block({
  kind: z.literal("hermes").default("hermes").describe("The kind of agent."),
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
  .transform((entry) => ({
    ...entry,
    lanes: entry.lanes ?? (entry.url ? 0 : 4),
    isAttached: entry.url !== undefined,
    matrix: {
      user: entry.env.MATRIX_USER_ID,
      homeserver: entry.env.MATRIX_HOMESERVER,
      token: entry.env.MATRIX_ACCESS_TOKEN,
    },
  }));

export type HermesSettings = z.output<typeof hermesSettings>;

/** Its entry, as the schema above has parsed it. */
export const hermesIn = ({ agents }: Settings, name: string) => agents.get(name) as HermesSettings | undefined;

/** Where a Hermes of the user's own keeps its config. */
export const usersHome = (): string => process.env.HERMES_HOME || join(homedir(), ".hermes");
