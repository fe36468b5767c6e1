import { DAY_MS } from "../contracts/time.ts";
import type { Ground } from "./ground.ts";

const HOUR_MS = 3_600_000;

/**
 * Returns a function that gives the time before which content is to be deleted: `keep_content_days` ago, or `leastMs`.
 * A jump of the clock into the future is believed only after an hour, since one that is taken back would have erased everything.
 */
export function createCutoff({ settings, clock }: Pick<Ground, "settings" | "clock">, leastMs = 0): () => number {
  let offset = clock.now() - clock.monotonic();
  let believedAt = clock.monotonic();
  return () => {
    const [now, elapsed] = [clock.now(), clock.monotonic()];
    if (now - elapsed - offset < HOUR_MS || elapsed - believedAt > HOUR_MS)
      [offset, believedAt] = [now - elapsed, elapsed];
    return Math.round(offset + elapsed - Math.max(leastMs, settings.current.audit.keep_content_days * DAY_MS));
  };
}
