import type { LiveSettings } from "../config/live-settings.ts";
import { Refusal } from "../core/index.ts";
import type { Clock } from "../lib/async/index.ts";

const MINUTE = 60_000;

/** A refusal that follows another within a minute. It is not recorded, or a caller could fill the disk with them. */
export class RefusedAgain extends Refusal {}

/** A bucket per caller that holds a minute's calls and refills evenly. Each replica keeps its own. */
export function createRateLimit(settings: LiveSettings, clock: Clock): (caller: string) => Refusal | undefined {
  const buckets = new Map<string, { used: number; at: number; recordsAt: number }>();

  return (caller) => {
    const limit = settings.current.callers.get(caller)?.limits.calls_per_minute;
    if (limit === undefined) return undefined;
    const now = clock.monotonic();
    const bucket = buckets.get(caller) ?? { used: 0, at: now, recordsAt: now };
    buckets.set(caller, bucket);
    bucket.used = Math.max(0, Math.min(bucket.used, limit) - ((now - bucket.at) * limit) / MINUTE);
    bucket.at = now;
    if (bucket.used + 1 <= limit) {
      bucket.used++;
      return undefined;
    }
    const wait = Math.ceil(((bucket.used + 1 - limit) * 60) / limit);
    const words = `Nothing was done: this caller may make ${limit} calls a minute (calls_per_minute). Try again in ${wait} s.`;
    const isFirst = now >= bucket.recordsAt;
    if (isFirst) bucket.recordsAt = now + MINUTE;
    return new (isFirst ? Refusal : RefusedAgain)("limit_reached", "calls_per_minute", words, { retry_after_s: wait });
  };
}
