import { randomUUID } from "node:crypto";
import type { Tx } from "../audit/run-changes.ts";
import type { Ground } from "../context.ts";
import type { Grant } from "../core/grant.ts";
import type { Nanos } from "../core/money.ts";
import { prepared, preparedInsert } from "../store/prepared.ts";
import { waitFor } from "../store/wait-for.ts";
import { abandon, budgetTopic } from "./abandon.ts";
import { actorAccount, dayOf, jobAccount, type Purse, pay, readAccount } from "./accounts.ts";
import type { Bill, Budget, Payer, Quote, Reservation } from "./budget.ts";
import { limitsOf, readRoom } from "./remaining.ts";

const insertReservations = preparedInsert("budget_reservations");
const deleteReservation = prepared((db, id: string) => db.deleteFrom("budget_reservations").where("id", "=", id));

export function createBudget(ground: Ground): Budget {
  const { settings, store, log, clock } = ground;

  const purseOf = ({ owner, job }: Payer, at = clock.now()): Purse => ({
    owner,
    jobId: job?.id ?? null,
    day: dayOf(at),
  });

  /** Commits `change` again each time that a reservation of the caller's is settled, until it gives something. */
  const inTurn = <T>({ owner, signal }: Grant, change: (tx: Tx) => Promise<T | undefined>) =>
    waitFor(ground, { topic: budgetTopic(owner.caller), signal }, () =>
      log.commit(async (tx) => (signal.aborted ? undefined : change(tx))),
    );

  async function tryToReserve(tx: Tx, payer: Payer, quote: Quote): Promise<Reservation | undefined> {
    const purse = purseOf(payer);
    const { caller, actor } = payer.owner;
    const room = await readRoom(tx.db, caller, limitsOf(settings.current, payer, purse));
    const outputTokens = affordable(quote, room.left);
    const amount = quote.worstCost(outputTokens);
    if (!room.fits(quote.cost(outputTokens), 1, amount)) return undefined;

    const id = randomUUID();
    await insertReservations(tx.db, [
      {
        id,
        process_id: store.processId,
        caller,
        actor: JSON.stringify(actor),
        job_id: purse.jobId,
        day: purse.day,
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
        return numAffectedRows === 1n && payBill(later, purse, quote, bill);
      },
    };
  }

  async function charge(tx: Tx, payer: Payer, tool: string, price: Nanos): Promise<boolean> {
    const purse = purseOf(payer);
    const room = await readRoom(tx.db, payer.owner.caller, limitsOf(settings.current, payer, purse));
    if (!room.fits(price, 0)) return false;
    await pay(tx.db, purse, { kind: "tool", name: tool, calls: 1, cost: price });
    return true;
  }

  return {
    async reserve(grant, quote) {
      const purse = purseOf(grant);
      // With no limit to hold there is nothing to set aside, which saves the call a commit.
      if (limitsOf(settings.current, grant, purse).length === 0)
        return { outputTokens: quote.outputTokens, amount: 0, settle: (tx, bill) => payBill(tx, purse, quote, bill) };
      return inTurn(grant, (tx) => tryToReserve(tx, grant, quote));
    },

    charge,

    chargeInTurn: async (grant, tool, price) =>
      (await inTurn(grant, async (tx) => (await charge(tx, grant, tool, price)) || undefined)) ?? false,

    async refund(tx, payer, tool, price, chargedAt) {
      const purse = purseOf(payer, chargedAt);
      // `chargedAt` is read just after the commit, which midnight can come between. No account may go below zero.
      if ((await readAccount(tx.db, actorAccount(purse))).cost < price) return;
      await pay(tx.db, purse, { kind: "tool", name: tool, calls: -1, cost: -price });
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

async function payBill(tx: Tx, purse: Purse, quote: Quote, bill: Bill): Promise<true> {
  await pay(tx.db, purse, { kind: "model", name: quote.model, calls: bill.isStep ? 1 : 0, ...bill });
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
