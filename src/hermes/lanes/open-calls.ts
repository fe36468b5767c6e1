import type { Clock } from "../../contracts/clock.ts";
import { deferred } from "../../contracts/deferred.ts";
import { within } from "../../contracts/waiting.ts";

/** Calls that have begun and are not yet on record. */
export class OpenCalls {
  readonly #open = new Set<Promise<void>>();

  get any(): boolean {
    return this.#open.size > 0;
  }

  /** Counts one call as open, until the function that this returns is called. */
  open(): () => void {
    const { promise, resolve } = deferred<void>();
    this.#open.add(promise);
    return () => {
      this.#open.delete(promise);
      resolve();
    };
  }

  /** Resolves when those that are open now have closed, or after `graceMs`. */
  async closed(clock: Clock, graceMs: number): Promise<void> {
    await within(clock, graceMs, Promise.all(this.#open));
  }
}
