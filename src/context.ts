import type { AuditLog } from "./audit/audit-log.ts";
import type { Keys } from "./config/keys.ts";
import type { LiveSettings } from "./config/live-settings.ts";
import type { Logger } from "./core/logger.ts";
import type { Tracer } from "./core/tracer.ts";
import type { Clock } from "./lib/async/clock.ts";
import type { Store } from "./store/store.ts";

/** The collaborators of floors 1 and 2, which every part above them is handed. */
export interface Ground {
  readonly settings: LiveSettings;
  readonly keys: Keys;
  readonly store: Store;
  readonly log: AuditLog;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly tracer: Tracer;
}
