import type { Ground } from "../audit/ground.ts";
import type { Budget } from "../budget/budget.ts";
import { conclude } from "./conclude.ts";
import { expire } from "./moves.ts";
import { findWrite } from "./rows.ts";
import { isLapsed } from "./take-in.ts";

const PAGE = 500;

export async function expireLapsed({ store, log, clock }: Ground): Promise<void> {
  const open = store.read.selectFrom("writes").select("id").where("state", "in", ["pending", "approved"]);
  for (const { id } of await open.where("deadline", "<=", clock.now()).execute()) {
    await log.commit(async (tx) => {
      const write = await findWrite(tx.db, "id", id);
      if (write && isLapsed(write, clock.now())) await expire(tx, write);
    });
  }
}

/** A write that was in flight when its process died is one whose answer was lost. */
export async function recoverOrphans({
  store,
  log,
  clock,
  budget,
}: Ground & { budget: Pick<Budget, "refund"> }): Promise<void> {
  const inFlight = store.read
    .selectFrom("writes")
    .select(["id", "process", "tries"])
    .where("state", "=", "dispatching");
  for (const { id, process, tries } of await inFlight.where("process", "!=", store.processId).execute()) {
    if (process === null || !(await store.isGone(process))) continue;
    await log.commit(async (tx) => {
      const write = await findWrite(tx.db, "id", id);
      // Another replica may have recovered it, and be sending it again.
      if (write?.state !== "dispatching" || write.tries !== tries) return;
      const lost = {
        kind: "lost",
        reason: "gateway_stopped",
        detail: "The gateway stopped while it was in flight.",
      } as const;
      await conclude(tx, write, lost, { budget, now: clock.now() });
    });
  }
}

/** Ended writes hold arguments and results, so they go when the log's content does. One that holds an action stays. */
export async function forgetOld({ store, log }: Ground, before: number, stopping: AbortSignal): Promise<void> {
  const old = store.read
    .selectFrom("writes")
    .select("id")
    .where("state", "in", ["denied", "expired", "withdrawn", "released", "done", "failed"])
    .where("created_at", "<", before)
    .where("deadline", "<", before)
    .where("held_action", "is", null)
    .limit(PAGE);
  while (!stopping.aborted) {
    const ids = (await old.execute()).map(({ id }) => id);
    if (ids.length === 0) return;
    await log.commit((tx) => tx.db.deleteFrom("writes").where("id", "in", ids).execute());
  }
}
