import { type Clock, msSince } from "../lib/async/index.ts";
import { ageOf, type Job, type JobEnding, limitOf, outOfTime } from "./job.ts";

/** A running job's time. It stands still while the job waits for a person, and setting the system's clock does not change it. */
export class JobClock {
  readonly #clock: Clock;
  readonly #job: Job;
  readonly #onOut: (ending: JobEnding) => void;
  readonly #acceptedAt: number;
  #waitedMs: number;
  #waitingSince: number | undefined;
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, job: Job, onOut: (ending: JobEnding) => void) {
    this.#clock = clock;
    this.#job = job;
    this.#onOut = onOut;
    this.#waitedMs = job.waitedMs;
    this.#acceptedAt = clock.monotonic() - ageOf(job, clock.now());
    this.#setTimer();
  }

  get isWaiting(): boolean {
    return this.#waitingSince !== undefined;
  }

  /** The time since it was accepted. */
  get ageMs(): number {
    return msSince(this.#clock, this.#acceptedAt);
  }

  /** Its age, less its waits. */
  get usedMs(): number {
    return (this.#waitingSince ?? this.#clock.monotonic()) - this.#acceptedAt - this.#waitedMs;
  }

  get msLeft(): number {
    return Math.min(limitOf(this.#job) - this.usedMs, this.#wallMs - this.ageMs);
  }

  /** The sum of the waits that are over. */
  get waitedMs(): number {
    return this.#waitedMs;
  }

  /** Returns whether that changed anything. */
  setWaiting(waits: boolean): boolean {
    if (waits === this.isWaiting || !this.#cancelTimer) return false;
    const now = this.#clock.monotonic();
    this.#waitedMs += now - (this.#waitingSince ?? now);
    this.#waitingSince = waits ? now : undefined;
    this.#setTimer();
    return true;
  }

  stop(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }

  get #wallMs(): number {
    return this.#job.terms.deadline - this.#job.createdAt;
  }

  #setTimer(): void {
    const ownLeft = this.isWaiting ? Infinity : limitOf(this.#job) - this.usedMs;
    const wallLeft = this.#wallMs - this.ageMs;
    const ending = outOfTime(ownLeft < wallLeft ? limitOf(this.#job) : this.#wallMs);
    this.#cancelTimer?.();
    this.#cancelTimer = this.#clock.after(Math.min(ownLeft, wallLeft), () => this.#onOut(ending));
  }
}
