import { randomUUID } from "node:crypto";
import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import type { Grant } from "../core/index.ts";
import { prepared, preparedInsert } from "../store/prepared.ts";
import { waitFor } from "../store/wait-for.ts";
import { accountKeysOf, pay } from "./accounts.ts";
import type { Amount, Bill, Quote, Reservation } from "./budget.ts";
import { limitsOf, readRemaining } from "./remaining.ts";

const insertReservations = preparedInsert("budget_reservations");
const deleteReservation = prepared((db, id: string) => db.deleteFrom("budget_reservations").where("id", "=", id));

export const budgetTopic = (caller: string) => `budget:${caller}`;

/** Commits `change` again each time that a reservation of the caller's is freed, until it gives something. */
export const commitWhenFree = <T>(context: Context, grant: Grant, change: (tx: Tx) => Promise<T | undefined>) =>
  waitFor(context, { topic: budgetTopic(grant.owner.caller), signal: grant.signal }, () =>
    context.log.commit(async (tx) => (grant.signal.aborted ? undefined : change(tx))),
  );

/**
 * A call that has to wait leaves a reservation with its place in the queue. Later calls, on any replica, must leave room
 * for it, or a stream of small ones would keep a large one waiting for ever.
 */
export async function reserve(context: Context, grant: Grant, quote: Quote): Promise<Reservation | undefined> {
  const { settings, store, log, clock } = context;
  const { caller, actor } = grant.owner;
  const id = randomUUID();
  let mayBeQueued = false;

  async function free(tx: Tx): Promise<boolean> {
    tx.announce(budgetTopic(caller));
    return (await deleteReservation(tx.db, id)).numAffectedRows === 1n;
  }

  async function tryToReserve(tx: Tx): Promise<Reservation | undefined> {
    const keys = accountKeysOf(grant, clock.now());
    const limits = limitsOf(settings.current, grant, keys);
    const remaining = await readRemaining(tx.db, caller, limits, id);
    const outputTokens = affordable(quote, remaining.left);
    const [likely, worst] = [quote.likely(outputTokens), quote.worst(outputTokens)];
    const fits = remaining.fits(likely, 1, worst);
    if (mayBeQueued) await deleteReservation(tx.db, id);
    mayBeQueued ||= !fits;
    await insertReservations(tx.db, [
      {
        id,
        process_id: store.processId,
        caller,
        actor: JSON.stringify(actor),
        job_id: keys.jobId,
        day: keys.day,
        amount: worst.cost,
        tokens: worst.tokens,
        place: fits ? 0 : remaining.place,
        model: quote.model,
        backend: quote.backend,
        input_tokens: quote.inputTokens,
        input_cost: quote.likely(0).cost,
      },
    ]);
    if (!fits) return undefined;
    return {
      outputTokens,
      isBinding: worst.cost > 0 || remaining.left.tokens < Infinity,
      async settle(later, bill) {
        if (!(await free(later))) return undefined;
        await pay(later.db, keys, paymentOf(quote, bill));
        const wasCovered = bill.cost <= likely.cost && bill.inputTokens + bill.outputTokens <= likely.tokens;
        return { passed: wasCovered ? undefined : (await readRemaining(later.db, caller, limits)).passed };
      },
    };
  }

  const keys = accountKeysOf(grant, clock.now());
  // With no limit to hold there is nothing to set aside, which saves the call a commit.
  if (limitsOf(settings.current, grant, keys).length === 0)
    return {
      outputTokens: quote.outputTokens,
      isBinding: false,
      settle: (tx, bill) => pay(tx.db, keys, paymentOf(quote, bill)).then(() => ({ passed: undefined })),
    };

  let reservation: Reservation | undefined;
  try {
    reservation = await commitWhenFree(context, grant, tryToReserve);
    return reservation;
  } finally {
    if (!reservation && mayBeQueued) log.commitWithRetry(free).catch(() => {});
  }
}

const paymentOf = ({ model }: Quote, bill: Bill) =>
  ({ kind: "model", name: model, calls: bill.isStep ? 1 : 0, ...bill }) as const;

/** The most output that `left` covers, by bisection; the least that can be asked for if it covers none. */
function affordable(quote: Quote, left: Amount): number {
  function isCovered(output: number): boolean {
    const { cost, tokens } = quote.likely(output);
    return cost <= left.cost && tokens <= left.tokens;
  }
  if (isCovered(quote.outputTokens)) return quote.outputTokens;
  let [covered, tooMany] = [quote.leastOutputTokens, quote.outputTokens];
  while (tooMany - covered > 1) {
    const middle = Math.floor((covered + tooMany) / 2);
    if (isCovered(middle)) covered = middle;
    else tooMany = middle;
  }
  return covered;
}
