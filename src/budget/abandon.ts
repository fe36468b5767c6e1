import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import { toUsd } from "../core/money.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { pay } from "./accounts.ts";

export const budgetTopic = (caller: string) => `budget:${caller}`;

const deleteBy = (column: "job_id" | "process_id") =>
  prepared((db, value: string) => db.deleteFrom("budget_reservations").where(column, "=", value).returningAll());
const DELETES = { job_id: deleteBy("job_id"), process_id: deleteBy("process_id") };

/**
 * Settles reservations whose calls died with their process. Only the input is charged: the output stopped with the
 * connection, and charging all that was reserved could take a caller's whole day for a crash of ours.
 */
export async function abandon(tx: Tx, column: keyof typeof DELETES, value: string): Promise<void> {
  const { rows } = await DELETES[column](tx.db, value);
  for (const { caller, actor, job_id, day, model, backend, input_tokens, input_cost } of rows) {
    const owner = { caller, actor: JSON.parse(actor) };
    const bill = { cost: input_cost, inputTokens: input_tokens, estimated: true, isStep: true };
    await pay(tx.db, { owner, jobId: job_id, day }, { kind: "model", name: model, calls: 1, ...bill });
    tx.record({
      event: "model.called",
      ...under({ owner, job: job_id && !(await isSealed(tx.db, job_id)) ? { id: job_id } : null }),
      model,
      backend,
      outcome: "interrupted",
      input_tokens,
      output_tokens: 0,
      cost_usd: toUsd(input_cost),
      estimated: true,
    });
    tx.announce(budgetTopic(caller));
  }
}

/** `job.ended` commits to the job's entries, so none may follow it. */
async function isSealed(db: Db, jobId: string): Promise<boolean> {
  const ended = db
    .selectFrom("audit_entries")
    .select("seq")
    .where("job_id", "=", jobId)
    .where("event", "=", "job.ended");
  return (await ended.executeTakeFirst()) !== undefined;
}
