import type { Tx } from "../audit/run-changes.ts";
import type { Budget } from "../budget/budget.ts";
import { type Outcome, toUsd } from "../core/index.ts";
import { backOff } from "../lib/async/index.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { about, close, markUnknown, move, type Objection } from "./moves.ts";
import { isInDoubt, type StoredAnswer, type Write } from "./write.ts";

/** The first send and three more, half a second, one second and two seconds apart. */
const MAX_SENDS = 4;
/** The longest wait between two attempts. */
export const MAX_PAUSE_MS = 5000;

/** How an attempt ended. A `refused` one is a tool's own word that it changed nothing and will not. */
export type SendOutcome = Outcome | ({ readonly kind: "refused" } & Objection);

export interface ConcludeOptions {
  readonly budget: Pick<Budget, "refund">;
  readonly now: number;
  readonly durationMs?: number;
}

/** Records how one attempt at a `dispatching` write ended, and decides whether there may be another. */
export async function conclude(
  tx: Tx,
  write: Write,
  attempt: SendOutcome,
  { budget, now, durationMs }: ConcludeOptions,
): Promise<Write> {
  const entry = { event: "tool.called", ...about(write), server: write.server, duration_ms: durationMs } as const;
  const again = { process: null, due_at: now + backOff(write.tries, 500, MAX_PAUSE_MS) };

  if (attempt.kind === "not_sent" || attempt.kind === "refused") {
    tx.record({ ...entry, outcome: "unavailable", reason: attempt.reason });
    const neverSent = write.sends === 0;
    if (neverSent && write.charged > 0)
      await budget.refund(tx, write, write.tool, write.charged, now - (durationMs ?? 0));
    const waiting = await move(tx, write, "approved", {
      ...again,
      reason: attempt.reason,
      ...(neverSent && { held_action: null, charged: 0 }),
    });
    if (attempt.kind === "refused") return close(tx, waiting, "withdrawn", attempt);
    // A person's approval is not used up by a server that is down. But a caller who is told that nothing changed must not see it run later.
    if (write.needsApproval || !neverSent) return waiting;
    return close(tx, waiting, "withdrawn", {
      status: "unavailable",
      reason: attempt.reason,
      nextStep: `${attempt.detail} Nothing was changed.`,
    });
  }

  const sent = { process: null, sends: write.sends + 1, answered_at: now };
  const cost_usd = write.sends === 0 && write.charged > 0 ? toUsd(write.charged) : undefined;
  // A capability's holder decides for itself how often to try; the deadline bounds that.
  const mayResend = write.honoursKey && (write.sender === "holder" || sent.sends < MAX_SENDS);

  const doubt = (reason: string) =>
    mayResend
      ? move(tx, write, "approved", { answer: null, ...sent, ...again, reason })
      : markUnknown(tx, write, reason, { answer: null, ...sent });

  if (attempt.kind === "lost") {
    tx.record({ ...entry, outcome: "unknown", reason: attempt.reason, cost_usd });
    return doubt(attempt.reason);
  }

  const content = attempt.kind === "answered" ? { result: attempt.result } : { error: attempt.error };
  const answered = {
    answer: stringifyJson({ kind: content.result ? "result" : "error", ...content } as StoredAnswer),
    ...sent,
  };
  const ok = attempt.kind === "answered" && attempt.result.isError !== true;
  tx.record({ outcome: ok ? "ok" : "error", cost_usd, content, ...entry });
  // An error such as "that key is in use" says nothing of the lost attempt. Told that it failed, its caller would ask anew.
  if (!ok && isInDoubt(write)) return doubt("answer_lost");
  if (!ok)
    return mayResend
      ? move(tx, write, "approved", { ...answered, ...again, reason: "server_error" })
      : move(tx, write, "failed", answered);
  // A server that asks for more input has not acted yet, and the next round is a write of its own.
  return move(tx, write, "done", {
    ...answered,
    ...(attempt.result.resultType === "input_required" && { held_action: null }),
  });
}
