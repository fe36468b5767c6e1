import type { Keys } from "../config/keys.ts";
import type { LiveSettings } from "../config/live-settings.ts";
import type { Clock } from "../contracts/clock.ts";
import type { Logger } from "../contracts/logger.ts";
import type { Tracer } from "../contracts/tracer.ts";
import type { Store } from "../store/store.ts";
import type { AuditLog } from "./audit-log.ts";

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
