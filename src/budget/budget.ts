import type { Tx } from "../audit/run-changes.ts";
import type { Grant, Nanos, Owner } from "../core/index.ts";
import type { Db } from "../store/store.ts";

/** Whose money: the job's if there is one, its actor's and its caller's. */
export interface Payer {
  readonly owner: Owner;
  readonly job: { readonly id: string; readonly maxCost: Nanos | null; readonly maxSteps?: number | null } | null;
}

/** What limits count: money, and a model's tokens in and out. */
export interface Amount {
  readonly cost: Nanos;
  readonly tokens: number;
}

export interface Usage extends Amount {
  readonly steps: number;
  readonly saved: Nanos;
}

/** One attempt at a model call, before it is made. */
export interface Quote {
  readonly model: string;
  readonly backend: string;
  readonly inputTokens: number;
  /** The most output that is wanted, and the least that the backend can be asked for. */
  readonly outputTokens: number;
  readonly leastOutputTokens: number;
  /** What the attempt takes with this much output. More output never takes less. */
  likely(outputTokens: number): Amount;
  /** The same if the input is as large as it can be. This is what is set aside, so that errors of calls in flight do not add up. */
  worst(outputTokens: number): Amount;
}

export interface Reservation {
  /** The output that the limits cover: what was wanted, or less. */
  readonly outputTokens: number;
  /** False when no limit counts what this call produces. */
  readonly isBinding: boolean;
  /**
   * Frees what was set aside and charges the bill. `passed` says which limit the bill has gone past, by being more than
   * its quote. Undefined, charging nothing, if it was already settled as abandoned.
   */
  settle(tx: Tx, bill: Bill): Promise<{ readonly passed: string | undefined } | undefined>;
}

export interface Bill {
  readonly cost: Nanos;
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** The input that was read from a provider's cache, and what caching saved. Writing to a cache makes that negative. */
  readonly cachedTokens: number;
  readonly saved: Nanos;
  readonly estimated: boolean;
  /** False for an attempt that failed before any answer began, so that failing over takes one step and not two. */
  readonly isStep: boolean;
}

export interface Budget {
  /**
   * Sets aside a step and the quote's cost, with its output clamped to the money left. It waits its turn while only other
   * reservations are in the way, and resolves with undefined if the grant aborts meanwhile. Throws a `limit_reached`
   * refusal, for `cost_limit` or `step_limit`, if the call cannot fit.
   */
  reserve(grant: Grant, quote: Quote): Promise<Reservation | undefined>;
  /** Settles, by estimate, the reservations that a process now gone left open for this job. Call it before `job.ended`. */
  abandon(tx: Tx, jobId: string): Promise<void>;
  /** As `abandon`, for every reservation whose process is gone. */
  recover(): Promise<void>;
  /**
   * Charges a tool's fixed price as part of a change. Throws a `limit_reached` refusal if it does not fit, and returns
   * false, charging nothing, if it fails to fit only because of other calls' reservations.
   */
  charge(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<boolean>;
  /** As `charge`, in a commit of its own. It waits for those reservations, and is false if the grant aborts meanwhile. */
  chargeWhenFree(grant: Grant, tool: string, price: Nanos): Promise<boolean>;
  /** Takes back the charge for a call that was provably never sent, on the day that it was made. */
  refund(tx: Tx, payer: Payer, tool: string, price: Nanos, chargedAt: number): Promise<void>;
  /** What a job has spent so far, and its model calls. */
  usage(db: Db, jobId: string): Promise<Usage>;
}
