import type { Tx } from "../audit/run-changes.ts";
import type { Budget } from "../budget/budget.ts";
import { type Nanos, Refusal } from "../core/index.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { isRevoked } from "./allowances/cover.ts";
import { isLapsed, readFreeze } from "./freeze.ts";
import { actionTaken, contentOf } from "./join-or-create.ts";
import { about, close, expire, move, withdraw } from "./moves.ts";
import { findWrite } from "./rows.ts";
import { boundingJob, isOpen, type Write } from "./write.ts";

const LOOK_AGAIN_MS = 500;

export interface Claimant {
  readonly budget: Pick<Budget, "charge">;
  readonly processId: string;
  readonly now: number;
  readonly price: Nanos;
}

/**
 * The last gate: takes an approved write to `dispatching` (or `released`, for an agent's own tool) and records the
 * intent. Otherwise the write ends, or stays approved with the reason that it waits.
 */
export async function claim(tx: Tx, write: Write, { budget, processId, now, price }: Claimant): Promise<Write> {
  const wait = (reason: string) => move(tx, write, "approved", { reason, due_at: now + LOOK_AGAIN_MS });
  if (await isLapsed(tx.db, write, now)) return expire(tx, write);
  const stop = await stopOn(tx.db, write, now);
  if (stop) return stop === "frozen" ? wait(stop) : withdraw(tx, write, stop);

  const earlier =
    write.action === null || write.holdsAction ? undefined : await findWrite(tx.db, "held_action", write.action);
  // An attempt that is under way may yet prove not to have been sent.
  if (earlier)
    return isOpen(earlier) ? wait("action_in_progress") : close(tx, write, "withdrawn", actionTaken(earlier));

  const firstSend = write.sends === 0;
  try {
    if (firstSend && price > 0 && !(await budget.charge(tx, write, write.tool, price)))
      return await wait("budget_reserved");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return close(tx, write, "withdrawn", { status: error.status, reason: error.reason, nextStep: error.message });
  }

  const intent = {
    server: write.server,
    operator: write.decidedBy ?? undefined,
    content: contentOf(write),
    ...about(write),
  };
  if (write.sender === "agent") {
    tx.record({ event: "tool.called", ...intent, outcome: "released" });
    return move(tx, write, "released", { held_action: write.action, joinable: null, answered_at: now });
  }
  tx.record({ event: "tool.dispatched", ...intent, attempt: write.tries + 1 });
  const charged = firstSend ? price : write.charged;
  return move(tx, write, "dispatching", {
    held_action: write.action,
    process: processId,
    tries: write.tries + 1,
    charged,
  });
}

const selectEnded = prepared((db, id: string) =>
  db.selectFrom("jobs").select("id").where("id", "=", id).where("ending", "is not", null),
);

/** The stop that keeps a write from leaving now, if there is one. */
export async function stopOn(
  db: Db,
  write: Write,
  now: number,
): Promise<"job_ended" | "allowance_revoked" | "frozen" | undefined> {
  // A job's end cannot withdraw a write in mid-attempt, nor one that another replica is only just taking in.
  if (write.sends === 0 && (await outlivedItsJob(db, write, now))) return "job_ended";
  if (write.sends === 0 && write.allowanceId && (await isRevoked(db, write.allowanceId))) return "allowance_revoked";
  // Nothing is drafted during a freeze.
  return write.draft ? undefined : (await readFreeze(db)) && "frozen";
}

async function outlivedItsJob(db: Db, write: Write, now: number): Promise<boolean> {
  const job = boundingJob(write);
  if (job === null) return false;
  return job.deadline <= now || (await selectEnded(db, job.id)).rows.length > 0;
}
