import { openKeys, secretKeyOf } from "../config/keys.ts";
import type { LiveSettings } from "../config/live-settings.ts";
import { type Clock, systemClock } from "../contracts/clock.ts";
import type { Logger } from "../contracts/logger.ts";
import { passThroughTracer, type Tracer } from "../contracts/tracer.ts";
import { openStore } from "../store/open-store.ts";
import { AuditLog } from "./audit-log.ts";
import type { Ground } from "./ground.ts";

export interface GroundOptions {
  readonly settings: LiveSettings;
  readonly logger: Logger;
  readonly clock?: Clock | undefined;
  readonly tracer?: Tracer | undefined;
}

export async function openGround(options: GroundOptions): Promise<Ground & { close(): Promise<void> }> {
  const { settings, logger, clock = systemClock, tracer = passThroughTracer } = options;
  const keys = openKeys(settings.current);
  settings.hide("secret key", [secretKeyOf(settings.current)]);
  const store = await openStore(settings.current);
  const log = new AuditLog({ store, clock, logger, redact: settings.redact });
  const close = async () => {
    await log.close();
    await store.close();
  };
  return { settings, keys, store, log, clock, logger, tracer, close };
}
