import { kindOf } from "../../agents/index.ts";
import type { Context } from "../../context.ts";
import { answerWith, PropylonError, Refusal, type ToolSource } from "../../core/index.ts";
import { fromChangedFile, HOME_UPDATE, homeUpdate } from "../../sandbox/home/update.ts";
import { addVersion, readHome, versionsOf } from "../../sandbox/home/versions.ts";
import { ownTool } from "../own-tool.ts";

/** `home_update`, which the gateway calls in a job's name when that job has completed. */
export function createHome({ settings, log, clock }: Context): ToolSource {
  const tool = ownTool({
    name: HOME_UPDATE,
    server: "home",
    effect: "allowed_write",
    // Later jobs would obey whatever a page or a server had talked this one into writing down.
    needsApproval: (args) => args.after_reading !== undefined,
    allowedByName: true,
    reach: "gateway",
    honoursKey: true,
    description: "Keep what a job changed in its owner's memory, skills and persona, for the owner's later jobs.",
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
    input: homeUpdate,
    async run({ from_version, files }, { grant, idempotencyKey = null }) {
      const home = { owner: grant.owner, agent: grant.agent ?? "" };
      const entry = settings.current.agents.get(home.agent);
      if (!entry)
        throw new Refusal("denied", "not_in_settings", "Its agent is gone from the settings. Nothing was kept.");
      const saving = log.commit(async (tx) => {
        const saved = await versionsOf(tx.db, home).where("write_id", "=", idempotencyKey).executeTakeFirst();
        if (saved) return saved.version;
        const base = await readHome(tx.db, home, from_version);
        const changes = files.map((file) => ({
          path: file.path,
          before: base.files.get(file.path),
          after: fromChangedFile(file, settings.redact),
        }));
        const cause = { write_id: idempotencyKey, job_id: grant.job?.id ?? null, written_at: clock.now() };
        return addVersion(tx, home, kindOf(entry).home(entry), changes, cause);
      });
      const version = await saving.catch((error) => {
        const isUnfit = error instanceof PropylonError && ["too_large", "conflict"].includes(error.code);
        throw isUnfit ? new Refusal("limit_reached", "home_unfit", error.message) : error;
      });
      return answerWith({ version: version ?? null });
    },
  });
  const tools = [tool];
  return { tools: () => tools };
}
