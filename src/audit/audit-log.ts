import { type Logger, messageOf, PropylonError } from "../core/index.ts";
import { type Clock, type Deferred, deferred } from "../lib/async/index.ts";
import type { Ran } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import { createAppender } from "./append.ts";
import { CommitQueue, type Haste } from "./commit-queue.ts";
import type { Entry, EntryDraft } from "./entry.ts";
import { type Change, type Made, runChanges } from "./run-changes.ts";

const RETRY_MS = 1000;

export class LogUnwritable extends PropylonError {
  constructor(cause: unknown) {
    super("unavailable", `The audit log cannot be written (${messageOf(cause)}), so nothing was done.`, { cause });
  }
}

interface Queued {
  readonly change: Change<unknown>;
  readonly retried: boolean;
  readonly done: Deferred<unknown>;
}

/** Every state change goes through here, and is committed together with its entries. Concurrent changes share a commit. */
export class AuditLog {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #append: ReturnType<typeof createAppender>;
  readonly #listeners = new Set<(entry: Entry) => void>();
  readonly #queue = new CommitQueue<Queued>((batch) => this.#commitBatch([...this.#owed.splice(0), ...batch]));
  /** The changes of `commitWithRetry` that the last commit could not take. They lead the next one. */
  #owed: Queued[] = [];
  #failure: LogUnwritable | undefined;
  #cancelRetry = () => {};

  constructor(parts: { store: Store; clock: Clock; logger: Logger; redact(text: string): string }) {
    this.#store = parts.store;
    this.#clock = parts.clock;
    this.#logger = parts.logger;
    this.#append = createAppender(parts);
  }

  /** Set from a failed commit until the next one that works. No call may start meanwhile. */
  get failure(): LogUnwritable | undefined {
    return this.#failure;
  }

  /** Resolves once the change and its entries are durable. If it throws, or the commit fails, none of it is. */
  commit<T>(change: Change<T>): Promise<T> {
    return this.#enqueue(change, "usual");
  }

  /** As `commit`, for an operator's stop: it goes ahead of all that waits, but for earlier ones of its kind. */
  commitFirst<T>(change: Change<T>): Promise<T> {
    return this.#enqueue(change, "first");
  }

  /** As `commit`, for a change that nobody waits for. It keeps its place, and saves a commit if another comes in a moment. */
  commitWithNext<T>(change: Change<T>): Promise<T> {
    return this.#enqueue(change, "unhurried");
  }

  record(draft: EntryDraft): Promise<void> {
    return this.commit(async (tx) => tx.record(draft));
  }

  /**
   * For what must not be lost while the log is unwritable: a stop, or the outcome of something already done.
   * The change waits ahead of all others, so nothing is ever committed past it.
   */
  commitWithRetry<T>(change: Change<T>): Promise<T> {
    return this.#enqueue(change, "usual", true);
  }

  /** Hears each entry that this process commits. */
  onEntry(listener: (entry: Entry) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async close(): Promise<void> {
    await this.#queue.flush();
    this.#cancelRetry();
  }

  #enqueue<T>(change: Change<T>, haste: Haste, retried = false): Promise<T> {
    const done = deferred<T>();
    this.#queue.add({ change, retried, done }, haste);
    return done.promise;
  }

  async #commitBatch(batch: readonly Queued[]): Promise<() => void> {
    try {
      const changes = batch.map(({ change }) => change);
      const { ran, entries } = await runChanges(this.#store, changes, this.#append);
      return () => this.#succeed(batch, ran, entries);
    } catch (error) {
      return () => this.#fail(batch, new LogUnwritable(error));
    }
  }

  #succeed(batch: readonly Queued[], ran: readonly Ran<Made>[], entries: readonly Entry[]): void {
    // A commit that wrote nothing proves nothing about the disk.
    if (entries.length > 0) this.#failure = undefined;
    for (const [index, outcome] of ran.entries()) {
      if ("value" in outcome) batch[index]?.done.resolve(outcome.value.value);
      else batch[index]?.done.reject(outcome.thrown);
    }
    queueMicrotask(() => {
      for (const listener of this.#listeners) entries.forEach(listener);
    });
  }

  #fail(batch: readonly Queued[], failure: LogUnwritable): void {
    if (!this.#failure)
      this.#logger.error({ err: failure.cause }, "The audit log cannot be written. Calls are refused until it can.");
    this.#failure = failure;
    this.#owed = batch.filter((queued) => queued.retried);
    for (const queued of batch) if (!queued.retried) queued.done.reject(failure);
    this.#cancelRetry();
    this.#cancelRetry = this.#clock.after(RETRY_MS, () => {
      this.record({ event: "audit.resumed", content: { after: messageOf(failure.cause) } }).catch(() => {});
    });
  }
}
