import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { type Nanos, toUsd } from "../core/index.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { accountKeysOf, actorAccount, jobAccount, pay, readAccount } from "./accounts.ts";
import type { Budget, Payer } from "./budget.ts";
import { limitsOf, readRemaining } from "./remaining.ts";
import { budgetTopic, commitWhenFree, reserve } from "./reserve.ts";

export function createBudget(context: Context): Budget {
  const { settings, store, log, clock } = context;

  async function charge(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<boolean> {
    const accountKeys = accountKeysOf(payer, clock.now());
    const remaining = await readRemaining(tx.db, payer.owner.caller, limitsOf(settings.current, payer, accountKeys));
    if (!remaining.fits({ cost: price, tokens: 0 }, 0)) return false;
    await pay(tx.db, accountKeys, { kind: "tool", name: tool, calls: 1, cost: price });
    return true;
  }

  return {
    reserve: (grant, quote) => reserve(context, grant, quote),

    charge,

    chargeWhenFree: async (grant, tool, price) =>
      (await commitWhenFree(context, grant, async (tx) => (await charge(tx, grant, tool, price)) || undefined)) ??
      false,

    async refund(tx, payer, tool, price, chargedAt) {
      const accountKeys = accountKeysOf(payer, chargedAt);
      // `chargedAt` is read just after the commit, which midnight can come between. No account may go below zero.
      if ((await readAccount(tx.db, actorAccount(accountKeys))).cost < price) return;
      await pay(tx.db, accountKeys, { kind: "tool", name: tool, calls: -1, cost: -price });
    },

    usage: (db, jobId) => readAccount(db, jobAccount(jobId)),

    abandon: (tx, jobId) => abandon(tx, "job_id", jobId),

    async recover() {
      const holders = await store.read.selectFrom("budget_reservations").select("process_id").distinct().execute();
      for (const { process_id } of holders) {
        if (process_id !== store.processId && (await store.isGone(process_id)))
          await log.commit((tx) => abandon(tx, "process_id", process_id));
      }
    },
  };
}

const deleteBy = (column: "job_id" | "process_id") =>
  prepared((db, value: string) => db.deleteFrom("budget_reservations").where(column, "=", value).returningAll());
const DELETES = { job_id: deleteBy("job_id"), process_id: deleteBy("process_id") };

/**
 * Settles reservations whose calls died with their process. Only the input is charged: the output stopped with the
 * connection, and charging all that was reserved could take a caller's whole day for a crash of ours.
 */
async function abandon(tx: Tx, column: keyof typeof DELETES, value: string): Promise<void> {
  const { rows } = await DELETES[column](tx.db, value);
  for (const { caller, actor, job_id, day, model, backend, input_tokens, input_cost, place } of rows) {
    tx.announce(budgetTopic(caller));
    if (place > 0) continue;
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
