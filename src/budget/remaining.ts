import type { Settings } from "../config/settings.ts";
import { dollars, type Nanos, Refusal, toNanos, toUsd } from "../core/index.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { type AccountKeys, actorAccount, callerAccount, jobAccount, readAccount } from "./accounts.ts";
import type { Payer } from "./budget.ts";

type Held = Pick<Tables["budget_reservations"], "job_id" | "actor" | "day" | "amount">;

export interface Limit {
  readonly account: string;
  /** The limit in words, with the setting behind it. */
  readonly name: string;
  readonly cost: Nanos;
  readonly steps: number;
  covers(reservation: Held): boolean;
}

interface Balance {
  readonly limit: Limit;
  /** Not spent; and neither spent nor reserved. */
  readonly left: Nanos;
  readonly free: Nanos;
  readonly stepsLeft: number;
  readonly stepsOpen: number;
}

/** What a payer's limits still allow, as of one moment in a change. */
export interface Remaining {
  /** The money that has not been spent, though some may be reserved. */
  readonly left: Nanos;
  /**
   * Whether this fits now. False when only reservations are in the way; throws when it would not fit without them.
   * Beside other calls its `worstCost` must fit, so that only one call at a time can pass a limit by a wrong estimate.
   */
  fits(cost: Nanos, steps: number, worstCost?: Nanos): boolean;
}

/** A job's terms are narrowed by today's settings. A caller that has been removed from them has nothing. */
export function limitsOf(settings: Settings, { owner, job }: Payer, accountKeys: AccountKeys): Limit[] {
  const gone = { job_usd: 0, job_steps: 0, day_usd: 0, actor_day_usd: undefined };
  const { job_usd, job_steps, day_usd, actor_day_usd } = settings.callers.get(owner.caller)?.limits ?? gone;
  const setting = `callers.${owner.caller}.limits`;
  const limits: Limit[] = [];
  if (job) {
    limits.push({
      account: jobAccount(job.id),
      name: `the job's limit (max_cost_usd, or ${setting}.job_usd)`,
      cost: Math.min(job.maxCost ?? Infinity, toNanos(job_usd)),
      steps: Math.min(job.maxSteps ?? Infinity, job_steps),
      covers: (held) => held.job_id === job.id,
    });
  }
  if (actor_day_usd !== undefined) {
    const actor = JSON.stringify(owner.actor);
    limits.push({
      account: actorAccount(accountKeys),
      name: `this actor's limit for the UTC day (${setting}.actor_day_usd)`,
      cost: toNanos(actor_day_usd),
      steps: Infinity,
      covers: (held) => held.day === accountKeys.day && held.actor === actor,
    });
  }
  if (day_usd !== undefined) {
    limits.push({
      account: callerAccount(accountKeys),
      name: `the limit for the UTC day (${setting}.day_usd)`,
      cost: toNanos(day_usd),
      steps: Infinity,
      covers: (held) => held.day === accountKeys.day,
    });
  }
  return limits;
}

const selectHeld = prepared((db, caller: string) =>
  db.selectFrom("budget_reservations").select(["job_id", "actor", "day", "amount"]).where("caller", "=", caller),
);

export async function readRemaining(db: Db, caller: string, limits: readonly Limit[]): Promise<Remaining> {
  const held: Held[] = (await selectHeld(db, caller)).rows;
  const balances: Balance[] = [];
  for (const limit of limits) {
    const spent = await readAccount(db, limit.account);
    const open = held.filter(limit.covers);
    const left = Math.max(0, limit.cost - spent.cost);
    const free = Math.max(0, left - open.reduce((sum, { amount }) => sum + amount, 0));
    balances.push({ limit, left, free, stepsLeft: limit.steps - spent.steps, stepsOpen: open.length });
  }

  return {
    left: Math.min(...balances.map(({ left }) => left)),
    fits(cost, steps, worstCost = cost) {
      for (const { limit, left, stepsLeft } of balances) {
        if (steps > 0 && steps > stepsLeft) {
          const nextStep = `The job has taken its ${limit.steps} steps (callers.${caller}.limits.job_steps). The call was not made.`;
          throw new Refusal("limit_reached", "step_limit", nextStep);
        }
        if (cost > left) {
          const nextStep = `The call needs at least ${inDollars(cost)}, and ${inDollars(left)} is left of ${inDollars(limit.cost)}, ${limit.name}. It was not made.`;
          throw new Refusal("limit_reached", "cost_limit", nextStep);
        }
      }
      return balances.every(
        ({ free, stepsLeft, stepsOpen }) =>
          (worstCost <= free || stepsOpen === 0) && (steps === 0 || steps <= stepsLeft - stepsOpen),
      );
    },
  };
}

const inDollars = (amount: Nanos) => dollars(toUsd(amount));
