// Keeps SQLite from filling its disk beyond rescue, and gives the space of what has expired back.
import { statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import type Database from "better-sqlite3";
import type { Db, Disk } from "../store.ts";
import type { Reserve } from "./reserve.ts";

/** With more than this free, the disk is looked at once a second, and there is no reserve. */
const TIGHT_BYTES = 1024 * 1024 * 1024;
const LOOK_MS = 1000;
/** A disk that was full counts as full until it has this much, or calls would work and fail by turns. */
const MARGIN_BYTES = 512 * 1024;
/** Below this part of the file, free pages are left for new rows to use. */
const WORTH_RECLAIMING = 1 / 8;
const INCREMENTAL = 2;

class DiskFull extends Error {
  readonly code = "SQLITE_FULL";

  constructor(cause?: unknown) {
    const advice = "free some space, or lower audit.keep_content_days and run `propylon reload`";
    super(`the disk is full: an operator can ${advice}`, { cause });
  }
}

const FULL_DISK = new Set(["ENOSPC", "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"]);

export const isFullDisk = (error: unknown): boolean =>
  error instanceof Error && (FULL_DISK.has(Object(error).code) || isFullDisk(error.cause));

interface Writer {
  readonly connection: Database.Database;
  /** Runs `work` when no other is using the connection. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
  /** One transaction. Only for use in turn. */
  transact<T>(work: (db: Db) => Promise<T>): Promise<T>;
}

export class SqliteDisk implements Disk {
  readonly #writer: Writer;
  readonly #reserve: Reserve;
  readonly #pageBytes: number;
  /** How many pages may go through the write-ahead log between two checkpoints, for the reserve to hold them. */
  readonly #stepPages: number;
  readonly #maxLogBytes: number;
  #isGuarded = false;
  #isFull = false;
  /** Free pages hold content that there was no room to overwrite. */
  #hasRemains = false;
  #looked = { at: -Infinity, isTight: false };
  /** The free pages that were left by the last try at rewriting an old database. */
  #leftFree = -Infinity;

  constructor(writer: Writer, reserve: Reserve) {
    this.#writer = writer;
    this.#reserve = reserve;
    this.#pageBytes = this.#pragma("page_size");
    this.#stepPages = Math.min(1000, Math.floor(reserve.bytes / 4 / this.#pageBytes)) || 1000;
    this.#pragma(`wal_autocheckpoint = ${this.#stepPages}`);
    // One large message would otherwise leave the log at its size for good.
    this.#maxLogBytes = 2 * this.#stepPages * this.#pageBytes;
    this.#pragma(`journal_size_limit = ${this.#maxLogBytes}`);
  }

  get isShort(): boolean {
    return this.#isFull || this.#reserve.spare() < this.#reserve.bytes;
  }

  guard(): void {
    this.#isGuarded = true;
    this.#keepReserve();
  }

  /** An ordinary transaction, in turn. It commits only if the disk has room, beside the reserve, to checkpoint it too. */
  async transact<T>(work: (db: Db) => Promise<T>): Promise<T> {
    try {
      const value = await this.#writer.transact(this.#keepReserve() ? (db) => this.#ifItFits(work, db) : work);
      this.#isFull = false;
      return value;
    } catch (error) {
      if (!isFullDisk(error)) throw error;
      this.#isFull = true;
      // What was rolled back may have left the log large.
      if (statSync(`${this.#writer.connection.name}-wal`).size > this.#maxLogBytes) this.#checkpoint();
      throw error instanceof DiskFull ? error : new DiskFull(error);
    }
  }

  async #ifItFits<T>(work: (db: Db) => Promise<T>, db: Db): Promise<T> {
    if (this.#isFull && this.#room() + this.#bytesOf("freelist_count") < MARGIN_BYTES) throw new DiskFull();
    const before = this.#bytesOf("page_count");
    const value = await work(db);
    // New pages are written twice: to the log, and from there to the file.
    if (this.#room() < this.#bytesOf("page_count") - before) throw new DiskFull();
    return value;
  }

  erase<T>(work: (db: Db) => Promise<T>): Promise<T> {
    const { transact } = this.#writer;
    return this.#onReserve(() =>
      transact(work).catch(async (error) => {
        if (!isFullDisk(error)) throw error;
        // Overwriting a row takes as much room as the row. `reclaim` then removes its pages instead.
        this.#checkpoint();
        this.#hasRemains = true;
        this.#pragma("secure_delete = FAST");
        return transact(work).finally(() => this.#pragma("secure_delete = ON"));
      }),
    );
  }

  async reclaim(): Promise<void> {
    const { inTurn } = this.#writer;
    const found = await inTurn(async () => ({
      free: this.#pragma("freelist_count"),
      least: this.isShort || this.#hasRemains ? 1 : this.#pragma("page_count") * WORTH_RECLAIMING,
      canShrink: this.#pragma("auto_vacuum") === INCREMENTAL,
    }));
    this.#hasRemains = false;
    if (!found.canShrink) {
      if (found.free - this.#leftFree >= found.least) await this.#onReserve(async () => this.#rewrite());
    } else if (found.free >= found.least) {
      // A little at a time, since every call waits meanwhile.
      for (let left = found.free; left > 0; left -= this.#stepPages) {
        await this.#onReserve(async () =>
          this.#writer.connection.exec(`pragma incremental_vacuum(${this.#stepPages})`),
        );
        await setImmediate();
      }
      await inTurn(async () => this.#checkpoint());
    }
    await inTurn(async () => this.#keepReserve());
  }

  /**
   * A database of release 0.1.0 can shrink only once it has been rewritten. That is one transaction, so a kill loses nothing,
   * and all that the database holds goes through the write-ahead log. Until there is room for that, new rows use the free pages.
   */
  #rewrite(): void {
    const live = this.#bytesOf("page_count") - this.#bytesOf("freelist_count");
    if (this.#reserve.spare() + this.#reserve.bytes < 1.1 * live) return;
    this.#leftFree = this.#pragma("freelist_count");
    this.#pragma("auto_vacuum = INCREMENTAL");
    try {
      this.#writer.connection.exec("vacuum");
    } finally {
      this.#checkpoint();
    }
  }

  #onReserve<T>(work: () => Promise<T>): Promise<T> {
    return this.#writer.inTurn(async () => {
      if (!this.isShort) return work();
      this.#reserve.release();
      this.#checkpoint();
      return work().finally(() => this.#checkpoint());
    });
  }

  /** Returns whether the disk is tight enough to need one. */
  #keepReserve(): boolean {
    if (!this.#isGuarded) return false;
    const at = performance.now();
    if (at - this.#looked.at > LOOK_MS) this.#looked = { at, isTight: this.#reserve.spare() < TIGHT_BYTES };
    if (this.#looked.isTight) this.#reserve.fill();
    return this.#looked.isTight;
  }

  /** What would be free, beside the reserve, once the log's new pages had been copied to the file. */
  #room(): number {
    const owed = this.#bytesOf("page_count") - statSync(this.#writer.connection.name).size;
    return this.#reserve.spare() - Math.max(0, owed);
  }

  /** Empties the write-ahead log, unless there is no room for that yet, or a backup is reading it. */
  #checkpoint(): void {
    const patience = this.#pragma("busy_timeout");
    this.#pragma("busy_timeout = 0");
    try {
      this.#pragma("wal_checkpoint(TRUNCATE)");
    } catch (error) {
      if (!isFullDisk(error)) throw error;
    } finally {
      this.#pragma(`busy_timeout = ${patience}`);
    }
  }

  #bytesOf(count: "page_count" | "freelist_count"): number {
    return this.#pragma(count) * this.#pageBytes;
  }

  #pragma(text: string): number {
    return this.#writer.connection.pragma(text, { simple: true }) as number;
  }
}
