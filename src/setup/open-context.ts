import { AuditLog } from "../audit/audit-log.ts";
import { createCutoff, eraseContent } from "../audit/content.ts";
import { openKeys, secretKeyOf } from "../config/keys.ts";
import type { LiveSettings } from "../config/live-settings.ts";
import type { Context } from "../context.ts";
import { type Logger, PropylonError, passThroughTracer, type Tracer } from "../core/index.ts";
import { type Clock, systemClock } from "../lib/async/index.ts";
import { connectStore, openStore } from "../store/open-store.ts";
import { isFullDisk } from "../store/sqlite/disk.ts";
import type { Store } from "../store/store.ts";

export interface ContextOptions {
  readonly settings: LiveSettings;
  readonly logger: Logger;
  readonly clock?: Clock;
  readonly tracer?: Tracer;
}

export async function openContext(options: ContextOptions): Promise<Context & { close(): Promise<void> }> {
  const { settings, logger, clock = systemClock, tracer = passThroughTracer } = options;
  const keys = openKeys(settings.current);
  settings.hide("secret key", [secretKeyOf(settings.current)]);
  const store = await openData({ settings, clock });
  const log = new AuditLog({ store, clock, logger, redact: settings.redact });
  const close = async () => {
    await log.close();
    await store.close();
  };
  return { settings, keys, store, log, clock, logger, tracer, close };
}

/** An upgrade takes room, above all for its backup. If the disk has none, what has expired goes first. */
async function openData({ settings, clock }: Pick<Context, "settings" | "clock">): Promise<Store> {
  const open = () =>
    openStore(settings.current, async (old, format) => {
      const { keepBackup } = await import("../backup/write-archive.ts");
      // Going back to it must not take an agent's Matrix device back too.
      await keepBackup(old, settings.current, `format-${format}`, { tablesOnly: true });
    });

  async function expire(): Promise<void> {
    const store = await connectStore(settings.current);
    try {
      await eraseContent({ store, clock }, createCutoff({ settings, clock })());
      await store.disk?.reclaim();
    } finally {
      await store.close();
    }
  }

  try {
    return await open();
  } catch (error) {
    if (!isFullDisk(error)) throw error;
    return expire()
      .then(open)
      .catch((cause) => {
        const advice =
          "Lower audit.keep_content_days, and start again. If that is not enough, free some space, or move data_dir to a larger disk for one start: the data shrinks there, and can then be moved back.";
        throw new PropylonError(
          "failed",
          `The disk of ${settings.current.data_dir} has no space left to open or upgrade the data. ${advice}`,
          { cause },
        );
      });
  }
}
