import { backOff, type Clock, msSince, sleep } from "./clock.ts";
import { deferred } from "./promises.ts";

const MIN_PAUSE_MS = 200;
/** A peer that stays up this long is not in a crash loop, and its next restart is quick again. */
const STEADY_MS = 30_000;

/** How one round of connecting to a peer and using it ended. */
export interface Round {
  readonly wasUp: boolean;
  /** Set if it failed. It is told how long the pause before the next round will be. */
  readonly onPause?: (ms: number) => void;
}

/** Keeps a peer connected: runs round after round, with a pause after each failure that doubles up to `maxPauseMs`. */
export class Supervisor {
  readonly #clock: Clock;
  readonly #maxPauseMs: number;
  readonly #stopping = new AbortController();
  #waiting: AbortController | undefined;
  #tried = deferred<void>();
  #running: Promise<void> | undefined;
  /** A `wake` that came while nothing waited. It is kept for the next `wait`. */
  isWoken = false;

  constructor(clock: Clock, maxPauseMs: number) {
    this.#clock = clock;
    this.#maxPauseMs = maxPauseMs;
  }

  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  get isWaiting(): boolean {
    return this.#waiting !== undefined;
  }

  /** Resolves at the next `endTry`, which says that there is news of the peer. */
  get tried(): Promise<void> {
    return this.#tried.promise;
  }

  endTry(): void {
    this.#tried.resolve();
    this.#tried = deferred();
  }

  /** Resolves after the first try, which begins once `after` has resolved. */
  start(round: () => Promise<Round>, after?: Promise<void>): Promise<void> {
    this.#running ??= Promise.resolve(after).then(() => this.#run(round));
    return this.tried;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.wake();
    await this.#running;
  }

  /** Cuts a wait short, be it a pause or one inside a round. */
  wake(): void {
    this.isWoken = true;
    this.#waiting?.abort();
  }

  /** No wait is shorter than `MIN_PAUSE_MS`, however often it is woken, so that nobody can make the loop spin. */
  async wait(ms: number): Promise<void> {
    const startedAt = this.#clock.monotonic();
    if (!this.isWoken && !this.stopping.aborted) {
      this.#waiting = new AbortController();
      await sleep(this.#clock, ms, this.#waiting.signal);
      this.#waiting = undefined;
    }
    await sleep(this.#clock, MIN_PAUSE_MS - msSince(this.#clock, startedAt), this.stopping);
  }

  async #run(round: () => Promise<Round>): Promise<void> {
    for (let failures = 0; !this.stopping.aborted; ) {
      const startedAt = this.#clock.monotonic();
      const { wasUp, onPause } = await round();
      if (wasUp && msSince(this.#clock, startedAt) > STEADY_MS) failures = 0;
      if (!onPause || this.stopping.aborted) continue;
      const pause = backOff(++failures, MIN_PAUSE_MS, this.#maxPauseMs);
      onPause(pause);
      await this.wait(pause);
    }
    this.endTry();
  }
}
