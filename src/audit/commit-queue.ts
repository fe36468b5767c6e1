// Which changes share a commit, and when it begins. A commit costs nearly as much for one change as for thirty.
import { deferred, systemClock, within } from "../lib/async/index.ts";

const MAX_BATCH = 256;
const MAX_TICKS = 4;
/** The wait for the last commit's crowd to come back. No timer is shorter than 1 ms, which a quick commit is not worth. */
const MIN_GATHER_MS = 0.5;
const MAX_GATHER_MS = 3;
const UNHURRIED_MS = 5;

/** `first` goes ahead of all that waits, but for earlier ones of its kind. `unhurried` begins no commit for a while. */
export type Haste = "first" | "usual" | "unhurried";

/** It never rejects, and gives the function that tells the batch how it went. */
type Commit<Item> = (batch: Item[]) => Promise<() => void>;

export class CommitQueue<Item> {
  readonly #commit: Commit<Item>;
  readonly #items: Item[] = [];
  /** How many at the head of the queue are `first`. */
  #firsts = 0;
  /** How many times a commit has been asked for since the last one began. */
  #asked = 0;
  /** How many were in the last commit or waited for it, and until when it is worth waiting for as many. */
  #crowd = { size: 0, until: 0, isBack: deferred<void>() };
  #cancelTimer: (() => void) | undefined;
  #draining: Promise<void> | undefined;

  constructor(commit: Commit<Item>) {
    this.#commit = commit;
  }

  add(item: Item, haste: Haste): void {
    if (haste === "first") this.#items.splice(this.#firsts++, 0, item);
    else this.#items.push(item);
    if (haste !== "unhurried") this.#ask();
    else this.#cancelTimer ??= systemClock.after(UNHURRIED_MS, () => this.#ask());
  }

  /** Resolves once nothing is left. */
  async flush(): Promise<void> {
    while (this.#draining || this.#items.length > 0) {
      if (!this.#draining) this.#ask();
      await this.#draining;
    }
  }

  #ask(): void {
    if (++this.#asked === this.#crowd.size) this.#crowd.isBack.resolve();
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    while (this.#asked > 0) {
      await this.#gather();
      const [asked, began] = [this.#asked, performance.now()];
      const tell = await this.#commit(this.#takeBatch());
      const ended = performance.now();
      const until = ended + Math.min(MAX_GATHER_MS, (ended - began) / 2);
      this.#crowd = { size: Math.min(MAX_BATCH, asked + this.#asked), until, isBack: deferred() };
      // Only now, or one who comes straight back would be counted twice.
      tell();
    }
    this.#draining = undefined;
  }

  async #gather(): Promise<void> {
    // Busy callers are soon back. Without this wait they fall into two groups that take turns, at twice the commits.
    const { size, until, isBack } = this.#crowd;
    const waitMs = until - performance.now();
    if (this.#asked < size && waitMs > MIN_GATHER_MS) await within(systemClock, waitMs, isBack.promise);
    // Lets the requests that have already arrived join, for as long as more keep coming.
    for (let ticks = 0, joined = 0; ticks < MAX_TICKS && joined < this.#items.length; ticks++) {
      joined = this.#items.length;
      await new Promise(setImmediate);
    }
  }

  #takeBatch(): Item[] {
    const batch = this.#items.splice(0, MAX_BATCH);
    this.#firsts = Math.max(0, this.#firsts - MAX_BATCH);
    this.#asked = this.#items.length;
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    return batch;
  }
}
