import type { Tx } from "../audit/audit-log.ts";
import type { Grant, Owner } from "../contracts/grant.ts";
import type { Nanos } from "../contracts/money.ts";
import type { Db } from "../store/store.ts";

/** Whose money: the job's if there is one, its actor's and its caller's. */
export interface Payer {
  readonly owner: Owner;
  readonly job: { readonly id: string; readonly maxCost: Nanos | null } | null;
}

export interface Usage {
  readonly cost: Nanos;
  readonly steps: number;
}

export interface Budget {
  /**
   * Charges a tool's fixed price as part of a change. Throws a `limit_reached` refusal if it does not fit, and returns
   * false, charging nothing, if it fails to fit only because of other calls' reservations.
   */
  charge(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<boolean>;
  /** Takes back the charge for a call that was provably never sent. */
  refund(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<void>;
  /** Resolves when some reservation of this payer's may have been settled, or when the grant's signal aborts. */
  settling(grant: Grant): Promise<void>;
  /** What a job has spent so far, and its model calls. */
  usage(db: Db, jobId: string): Promise<Usage>;
}
