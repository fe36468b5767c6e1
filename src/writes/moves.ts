import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { saveDraft, updateWrites, type WriteRow, withColumns } from "./rows.ts";
import { isInDoubt, type StoredAnswer, TAKEN_BACK, type Write, type WriteState } from "./write.ts";

/** Every move that a write can make. A new one starts as `pending` or `approved`. */
const MOVES: Record<WriteState, readonly WriteState[]> = {
  pending: ["approved", "denied", "expired", "withdrawn"],
  // It stays approved while it must wait. It ends as failed or unknown when it was sent before and cannot be sent again.
  approved: ["approved", "dispatching", "released", "expired", "withdrawn", "failed", "unknown"],
  dispatching: ["done", "failed", "approved", "unknown"],
  // By an operator's word.
  unknown: ["done", "failed"],
  failed: ["done", "failed"],
  denied: [],
  expired: [],
  withdrawn: [],
  released: [],
  done: [],
};

/** Announced when a write becomes ready to send. */
export const DUE_TOPIC = "writes";

/** Announced when a job may have begun or ceased to wait for a person. */
export const WAITS_TOPIC = "waits";

export const topicOf = (id: string) => `write:${id}`;

/** The fields that tie an entry to its write. */
export const about = (write: Write) => ({ approval_id: write.id, tool: write.tool, ...under(write) });

/** Somebody else has moved the write since it was read. */
export class MovedOn extends Error {}

/** The only way in which a write's state changes: a conditional update along one of the moves above. */
export async function move(tx: Tx, write: Write, to: WriteState, columns: Partial<WriteRow> = {}): Promise<Write> {
  if (!MOVES[write.state].includes(to)) throw new Error(`A write cannot go from ${write.state} to ${to}.`);
  const changed = { reason: null, ...columns, state: to };
  if (write.draft) return saveDraft(tx.db, write, changed);
  const moved = await updateWrites(tx.db, changed, { id: write.id, state: write.state, tries: write.tries });
  if (moved !== 1) throw new MovedOn(`Write ${write.id} is no longer ${write.state}.`);
  tx.announce(topicOf(write.id));
  if (write.job && write.state === "pending") tx.announce(WAITS_TOPIC);
  return withColumns(write, changed);
}

export async function markUnknown(
  tx: Tx,
  write: Write,
  reason: string,
  columns: Partial<WriteRow> = {},
): Promise<Write> {
  tx.record({ event: "write.unknown", ...about(write), outcome: "unknown", reason });
  return move(tx, write, "unknown", { ...columns, reason });
}

export type Objection = Omit<Extract<StoredAnswer, { kind: "refusal" }>, "kind">;

/** Ends a write that is not going to be sent, or sent again. If it may have been sent before, it says so instead. */
export async function close(tx: Tx, write: Write, to: "expired" | "withdrawn", why: Objection): Promise<Write> {
  const { status, reason, nextStep } = why;
  if (isInDoubt(write)) return markUnknown(tx, write, reason);
  const outcome = write.sends > 0 ? "failed" : to;
  tx.record({ event: "write.closed", ...about(write), outcome, reason });
  if (outcome === "failed") return move(tx, write, outcome, { reason });
  const answer = stringifyJson({ kind: "refusal", status, reason, nextStep } satisfies StoredAnswer);
  return move(tx, write, to, { reason, answer, joinable: null, held_action: null });
}

export function expire(tx: Tx, write: Write): Promise<Write> {
  const what = write.state === "pending" ? "Nobody decided in time" : "The approval was not used in time";
  const nextStep = `${what}, and nothing was changed. Call the tool again to ask anew.`;
  return close(tx, write, "expired", { status: "approval_rejected", reason: "approval_expired", nextStep });
}

export function withdraw(tx: Tx, write: Write, reason: string): Promise<Write> {
  const nextStep = "The request was withdrawn before it was sent, and nothing was changed.";
  return close(tx, write, "withdrawn", { status: "approval_rejected", reason, nextStep });
}

/** Like a denial, it stays for the same call to collect. */
export function takeBack(tx: Tx, write: Write, operator: string, now: number): Promise<Write> {
  const reason = TAKEN_BACK;
  const nextStep =
    "An operator took the approval back before it was sent. Nothing was changed. Do not ask for it again as it is.";
  tx.record({ event: "write.closed", ...about(write), operator, outcome: "withdrawn", reason });
  const answer = stringifyJson({ kind: "refusal", status: "denied", reason, nextStep } satisfies StoredAnswer);
  return move(tx, write, "withdrawn", { reason, answer, held_action: null, answered_at: now });
}
