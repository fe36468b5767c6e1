import type { Tx } from "../audit/audit-log.ts";
import type { Operator } from "../contracts/grant.ts";
import type { Db } from "../store/store.ts";
import type { WriteFilter, WritePage } from "./find-writes.ts";
import type { Write } from "./write.ts";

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
  page(filter: WriteFilter): Promise<WritePage>;
  /** A page's writes all at once, where they are known to be few. */
  list(filter: WriteFilter): Promise<Write[]>;
  /** Another write of the same call that has, or may have, taken effect in the last day. */
  recentRunOf(write: Write): Promise<Write | undefined>;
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
