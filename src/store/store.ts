import type { Finish, Step } from "./steps.ts";
import type { Db } from "./tables.ts";

export type { Db };

export type Row = Record<string, string | number | Buffer | null>;

/** A lock that its holder loses by dying. */
export interface Lock {
  /** Aborts when the lock is lost or released. Whatever it guards must stop then. */
  readonly lost: AbortSignal;
  release(): Promise<void>;
}

/** A database's disk, where that is the gateway's to look after. */
export interface Disk {
  /** It is full, or nearly. */
  readonly isShort: boolean;
  /** From now on, some room is held back from every transaction but those of `erase`. Until then, it is there for a start. */
  guard(): void;
  /** A transaction that only deletes, and so runs on a full disk too. `work` may be run again. */
  erase<T>(work: (db: Db) => Promise<T>): Promise<T>;
  /** Gives the space of what has been erased back to the file system. */
  reclaim(): Promise<void>;
}

/** What differs between SQLite and PostgreSQL. Everything above runs the same SQL on both. */
export interface Store {
  readonly dialect: "sqlite" | "postgres";
  /** Sees committed data only. Changes go through `AuditLog.commit`. */
  readonly read: Db;
  readonly disk?: Disk;
  /** Names this process on the work that it has in progress. */
  readonly processId: string;
  /** Aborts, with the reason, if others have taken this process for gone. It can commit nothing more, and must exit. */
  readonly lost: AbortSignal;
  /**
   * Runs `work` as the only writer, across all processes, and resolves once it is durable. Then `topics` are announced.
   * If it rejects, nothing was committed. After a lost connection `work` may be run again.
   */
  transaction<T>(work: (db: Db, topics: Set<string>) => Promise<T>): Promise<T>;
  /** A transaction of many steps, and then `finish`. */
  batch<Value, Result>(steps: readonly Step<Value>[], finish: Finish<Value, Result>): Promise<Result>;
  /** Hears the topics that any process announces. One can be missed, so a waiter also looks again now and then. */
  subscribe(topic: string, listener: () => void): () => void;
  /** Null while another holder has it. */
  tryLock(name: string): Promise<Lock | null>;
  /** Whether that process has ended, so that its work may be recovered. When in doubt it has not, so ask again later. */
  isGone(processId: string): Promise<boolean>;
  /** Whether no other process has the database open. */
  isAlone(): Promise<boolean>;
  /** The tables that are there, whichever release made them. */
  tablesIn(db: Db): Promise<string[]>;
  /** Every row of every table as of one moment, in flat memory, while others go on writing. */
  dump(): AsyncIterable<{ readonly table: string; readonly row: Row }>;
  close(): Promise<void>;
}

/** The listeners behind `Store.subscribe`. */
export class Topics {
  readonly #listeners = new Map<string, Set<() => void>>();

  subscribe(topic: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }

  announce(topics: Iterable<string>): void {
    for (const topic of topics) for (const listener of [...(this.#listeners.get(topic) ?? [])]) listener();
  }
}
