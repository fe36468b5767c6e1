import type { AuditLog } from "./audit/audit-log.ts";
import type { Keys } from "./config/keys.ts";
import type { LiveSettings } from "./config/live-settings.ts";
import type { Logger, Tracer } from "./core/index.ts";
import type { Clock } from "./lib/async/index.ts";
import type { Store } from "./store/store.ts";

/** The collaborators that every part is handed. */
export interface Context {
  readonly settings: LiveSettings;
  readonly keys: Keys;
  readonly store: Store;
  readonly log: AuditLog;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly tracer: Tracer;
}
