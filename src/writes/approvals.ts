import type { Tx } from "../audit/audit-log.ts";
import type { Operator } from "../contracts/grant.ts";
import type { Db } from "../store/store.ts";
import type { Write, WriteState } from "./write.ts";

export interface WriteFilter {
  readonly states?: readonly WriteState[] | undefined;
  readonly jobId?: string | undefined;
  readonly limit?: number | undefined;
}

export interface Freeze {
  readonly by: string;
  readonly since: number;
  readonly note?: string | undefined;
}

/** Announced when the freeze is switched on or off. */
export const FREEZE_TOPIC = "freeze";

/** The ledger as operators and jobs see it. A decision throws a `PropylonError`: `not_found`, `forbidden` or `conflict`. */
export interface Approvals {
  get(id: string): Promise<Write | undefined>;
  /** Newest first. */
  list(filter: WriteFilter): Promise<Write[]>;
  /** The same, read one at a time: together, writes can be larger than our memory. */
  each(filter: WriteFilter): AsyncIterable<Write>;
  /** What waits for an operator: pending requests, and outcomes to settle. Newest first. */
  waiting(limit: number): AsyncIterable<Write>;
  countWaiting(): Promise<number>;
  /** `via` names the door, for the record. The capability, where the rule asks for one, is shown this once. */
  approve(
    id: string,
    by: Operator,
    how: { via: string; note?: string | undefined },
  ): Promise<{ write: Write; capability?: string | undefined }>;
  deny(id: string, by: Operator, how: { via: string; note?: string | undefined }): Promise<Write>;
  settle(id: string, by: Operator, how: { as: "done" | "not-done"; note?: string | undefined }): Promise<Write>;
  /** Withdraws what a job has asked for and not yet sent. It belongs in the change that ends the job, before `job.ended`. */
  withdrawJob(tx: Tx, jobId: string): Promise<void>;
  frozen(db: Db): Promise<Freeze | undefined>;
  freeze(by: Operator, note?: string): Promise<Freeze>;
  unfreeze(by: Operator): Promise<void>;
}
