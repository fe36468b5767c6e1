import { isDeepStrictEqual } from "node:util";
import { LogUnwritable } from "../audit/audit-log.ts";
import type { Ground } from "../audit/ground.ts";
import { unlimitedSpending } from "../config/cross-check.ts";
import { loadSettings } from "../config/load-settings.ts";
import { messageOf } from "../contracts/errors.ts";
import type { Policy } from "./policy.ts";
import { recordLoad } from "./record-load.ts";

/** What the process was built around. */
const NEED_A_RESTART = [
  "listen",
  "agent_listen",
  "agent_url",
  "data_dir",
  "database",
  "secret_key",
  "agents",
  "telemetry",
] as const;

/** Loads the settings file again. A bad one leaves the old settings running. It never rejects. */
export async function reloadSettings(
  parts: Ground & { policy: Policy },
  onceLoaded: () => Promise<void>,
): Promise<void> {
  const { settings, log, logger, policy } = parts;
  const old = settings.current;
  try {
    const read = loadSettings(old.source.file);
    const waiting = NEED_A_RESTART.filter((key) => !isDeepStrictEqual(read[key], old[key]));
    const next = { ...read, ...Object.fromEntries(waiting.map((key) => [key, old[key]])) };
    // A standing caller goes on until a restart, even if the file no longer names it as one.
    const problems = [...unlimitedSpending(next)];
    if (problems.length > 0) throw next.source.errorFor(problems);
    await policy.prepare(next);
    await recordLoad(parts, next, "reload");
    settings.replace(next);
    await onceLoaded().catch((err) => logger.error({ err }, "A newly configured part could not be started."));
    if (waiting.length === 0) logger.info({}, "The settings were reloaded.");
    else logger.warn({ waiting }, `The settings were reloaded, but for ${waiting.join(", ")}: that takes a restart.`);
  } catch (error) {
    if (!(error instanceof LogUnwritable)) {
      await log.record({ event: "config.rejected", content: { error: messageOf(error) } }).catch(() => {});
    }
    logger.error({ problem: messageOf(error) }, "The settings were not loaded, and the old ones go on.");
  }
}
