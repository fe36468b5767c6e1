import type { Health } from "../core/index.ts";
import type { Clock } from "../lib/async/index.ts";

/** How a notifier's last try went. It has no health on a replica that has not tried, or has left the work to another. */
export function trackNotifier(name: string, clock: Clock) {
  let last: Health | undefined;
  return {
    health: (): Health[] => (last ? [last] : []),
    report(trouble: string | undefined): void {
      const state = trouble === undefined ? "up" : "down";
      last = {
        kind: "notifier",
        name,
        state,
        detail: trouble,
        since: last?.state === state ? last.since : clock.now(),
      };
    },
    forget(): void {
      last = undefined;
    },
  };
}
