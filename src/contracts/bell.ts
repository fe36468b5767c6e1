import { type Clock, sleep } from "./clock.ts";

/** Wakes one waiting loop early. A ring while nobody waits is kept for the next wait. */
export class Bell {
  readonly #clock: Clock;
  readonly #spacingMs: number;
  #rung = false;
  #waiting: AbortController | undefined;

  /** No wait is shorter than `spacingMs`, however often it is rung, so that nobody can make the loop spin. */
  constructor(clock: Clock, spacingMs: number) {
    this.#clock = clock;
    this.#spacingMs = spacingMs;
  }

  get rung(): boolean {
    return this.#rung;
  }

  /** Whether a ring would cut a wait short. */
  get awaited(): boolean {
    return this.#waiting !== undefined;
  }

  ring(): void {
    this.#rung = true;
    this.#waiting?.abort();
  }

  reset(): void {
    this.#rung = false;
  }

  async wait(ms: number, stopping: AbortSignal): Promise<void> {
    const earliest = this.#clock.monotonic() + this.#spacingMs;
    if (!this.#rung) {
      this.#waiting = new AbortController();
      await sleep(this.#clock, ms, this.#waiting.signal);
      this.#waiting = undefined;
    }
    await sleep(this.#clock, Math.min(this.#spacingMs, earliest - this.#clock.monotonic()), stopping);
  }
}
