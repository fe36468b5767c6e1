import type { Owner } from "../contracts/grant.ts";
import type { Nanos } from "../contracts/money.ts";
import type { JsonObject } from "../json/value.ts";

export const WRITE_STATES = [
  "pending",
  "approved",
  "denied",
  "expired",
  "withdrawn",
  "released",
  "dispatching",
  "done",
  "failed",
  "unknown",
] as const;

export type WriteState = (typeof WRITE_STATES)[number];

/** The call as it was asked for, and as it is sent. */
export type StoredCall = {
  readonly args: JsonObject;
  readonly meta?: JsonObject | undefined;
  readonly continuation?: JsonObject | undefined;
};

/** The rule under which a write was taken in. */
export type RuleNote = {
  /** Its index in `rules`; absent when no rule matched. */
  readonly index?: number | undefined;
  readonly when?: string | undefined;
  readonly reason?: string | undefined;
  readonly approvers?: readonly string[] | undefined;
};

/** One call of a tool that is not known to be a read. Its id is its `approval_id` and its idempotency key. */
export interface Write {
  readonly id: string;
  readonly state: WriteState;
  readonly owner: Owner;
  readonly agent: string | null;
  readonly job: { readonly id: string; readonly maxCost: Nanos | null } | null;
  readonly tool: string;
  readonly address: string;
  /** A digest of the tool's definition and address. */
  readonly pin: string;
  readonly call: StoredCall;
  readonly rule: RuleNote;
  /** Who sends it once it is approved: we do, a capability's holder does, or the agent runs it by itself. */
  readonly sender: "gateway" | "holder" | "agent";
  readonly needsApproval: boolean;
  readonly honoursKey: boolean;
  readonly createdAt: number;
  /** For a decision while it is pending; for use once it is approved. */
  readonly deadline: number;
  readonly decidedBy: string | null;
  readonly decidedAt: number | null;
  readonly settledBy: string | null;
  /** The operator's words on deciding or settling. */
  readonly note: string | null;
  /** A fixed code for why it is in this state, where that is not plain. */
  readonly reason: string | null;
  /** Sends that may have reached the server. */
  readonly sends: number;
}
