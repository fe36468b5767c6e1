import { randomUUID } from "node:crypto";
import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { type Grant, type Nanos, toUsd } from "../core/index.ts";
import { prepared, preparedInsert } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { waitFor } from "../store/wait-for.ts";
import { type AccountKeys, actorAccount, dayOf, jobAccount, pay, readAccount } from "./accounts.ts";
import type { Bill, Budget, Payer, Quote, Reservation } from "./budget.ts";
import { limitsOf, readRemaining } from "./remaining.ts";

const insertReservations = preparedInsert("budget_reservations");
const deleteReservation = prepared((db, id: string) => db.deleteFrom("budget_reservations").where("id", "=", id));

export function createBudget(context: Context): Budget {
  const { settings, store, log, clock } = context;

  const accountKeysOf = ({ owner, job }: Payer, at = clock.now()): AccountKeys => ({
    owner,
    jobId: job?.id ?? null,
    day: dayOf(at),
  });

  /** Commits `change` again each time that a reservation of the caller's is settled, until it gives something. */
  const commitWhenFree = <T>({ owner, signal }: Grant, change: (tx: Tx) => Promise<T | undefined>) =>
    waitFor(context, { topic: budgetTopic(owner.caller), signal }, () =>
      log.commit(async (tx) => (signal.aborted ? undefined : change(tx))),
    );

  async function tryToReserve(tx: Tx, payer: Payer, quote: Quote): Promise<Reservation | undefined> {
    const accountKeys = accountKeysOf(payer);
    const { caller, actor } = payer.owner;
    const remaining = await readRemaining(tx.db, caller, limitsOf(settings.current, payer, accountKeys));
    const outputTokens = affordable(quote, remaining.left);
    const amount = quote.worstCost(outputTokens);
    if (!remaining.fits(quote.cost(outputTokens), 1, amount)) return undefined;

    const id = randomUUID();
    await insertReservations(tx.db, [
      {
        id,
        process_id: store.processId,
        caller,
        actor: JSON.stringify(actor),
        job_id: accountKeys.jobId,
        day: accountKeys.day,
        amount,
        model: quote.model,
        backend: quote.backend,
        input_tokens: quote.inputTokens,
        input_cost: quote.cost(0),
      },
    ]);
    return {
      outputTokens,
      amount,
      async settle(later, bill) {
        const { numAffectedRows } = await deleteReservation(later.db, id);
        later.announce(budgetTopic(caller));
        return numAffectedRows === 1n && payBill(later, accountKeys, quote, bill);
      },
    };
  }

  async function charge(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<boolean> {
    const accountKeys = accountKeysOf(payer);
    const remaining = await readRemaining(tx.db, payer.owner.caller, limitsOf(settings.current, payer, accountKeys));
    if (!remaining.fits(price, 0)) return false;
    await pay(tx.db, accountKeys, { kind: "tool", name: tool, calls: 1, cost: price });
    return true;
  }

  return {
    async reserve(grant, quote) {
      const accountKeys = accountKeysOf(grant);
      // With no limit to hold there is nothing to set aside, which saves the call a commit.
      if (limitsOf(settings.current, grant, accountKeys).length === 0)
        return {
          outputTokens: quote.outputTokens,
          amount: 0,
          settle: (tx, bill) => payBill(tx, accountKeys, quote, bill),
        };
      return commitWhenFree(grant, (tx) => tryToReserve(tx, grant, quote));
    },

    charge,

    chargeWhenFree: async (grant, tool, price) =>
      (await commitWhenFree(grant, async (tx) => (await charge(tx, grant, tool, price)) || undefined)) ?? false,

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

async function payBill(tx: Tx, accountKeys: AccountKeys, quote: Quote, bill: Bill): Promise<true> {
  await pay(tx.db, accountKeys, { kind: "model", name: quote.model, calls: bill.isStep ? 1 : 0, ...bill });
  return true;
}

/** The most output that `money` covers, by bisection; one token if it covers none. */
function affordable(quote: Quote, money: Nanos): number {
  if (quote.cost(quote.outputTokens) <= money) return quote.outputTokens;
  let [covered, tooMany] = [1, quote.outputTokens];
  while (tooMany - covered > 1) {
    const middle = Math.floor((covered + tooMany) / 2);
    if (quote.cost(middle) <= money) covered = middle;
    else tooMany = middle;
  }
  return covered;
}

const budgetTopic = (caller: string) => `budget:${caller}`;

const deleteBy = (column: "job_id" | "process_id") =>
  prepared((db, value: string) => db.deleteFrom("budget_reservations").where(column, "=", value).returningAll());
const DELETES = { job_id: deleteBy("job_id"), process_id: deleteBy("process_id") };

/**
 * Settles reservations whose calls died with their process. Only the input is charged: the output stopped with the
 * connection, and charging all that was reserved could take a caller's whole day for a crash of ours.
 */
async function abandon(tx: Tx, column: keyof typeof DELETES, value: string): Promise<void> {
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
