import type { Clock } from "../../contracts/clock.ts";

/** Wakes one waiting loop early. A ring while nobody waits is kept for the next wait. */
export class Bell {
  readonly #clock: Clock;
  readonly #spacingMs: number;
  #rung = false;
  #hurry: (() => void) | undefined;

  /** No wait is shorter than `spacingMs`, however often it is rung, so that no server can make the loop spin. */
  constructor(clock: Clock, spacingMs: number) {
    this.#clock = clock;
    this.#spacingMs = spacingMs;
  }

  get rung(): boolean {
    return this.#rung;
  }

  /** Whether a ring would cut a wait short. */
  get awaited(): boolean {
    return this.#hurry !== undefined;
  }

  ring(): void {
    this.#rung = true;
    this.#hurry?.();
  }

  reset(): void {
    this.#rung = false;
  }

  wait(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const earliest = this.#clock.now() + this.#spacingMs;
      const callOff = this.#clock.after(ms, () => this.#hurry?.());
      this.#hurry = () => {
        this.#hurry = undefined;
        callOff();
        this.#clock.after(Math.min(this.#spacingMs, earliest - this.#clock.now()), resolve);
      };
      if (this.#rung) this.#hurry();
    });
  }
}
