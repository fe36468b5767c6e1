import type { Owner } from "../core/index.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import type { Bill, Payer, Usage } from "./budget.ts";

/** The accounts that one payment comes out of. */
export interface AccountKeys {
  readonly owner: Owner;
  readonly jobId: string | null;
  readonly day: string;
}

/** A model call or a tool call, as the sums count it. A refund has negative `calls` and `cost`. */
export interface Payment extends Partial<Bill> {
  readonly kind: "model" | "tool";
  readonly name: string;
  readonly calls: number;
  readonly cost: Bill["cost"];
}

export const dayOf = (time: number): string => rfc3339(time).slice(0, 10);

export const accountKeysOf = ({ owner, job }: Payer, at: number): AccountKeys => ({
  owner,
  jobId: job?.id ?? null,
  day: dayOf(at),
});

export const jobAccount = (jobId: string) => JSON.stringify(["job", jobId]);
export const callerAccount = ({ day, owner }: AccountKeys) => JSON.stringify(["caller", day, owner.caller]);
export const actorAccount = ({ day, owner }: AccountKeys) => JSON.stringify(["actor", day, owner.caller, owner.actor]);

const selectAccount = prepared((db, account: string) =>
  db.selectFrom("budget_accounts").select(["cost", "steps", "tokens", "saved"]).where("account", "=", account),
);

const addToAccount = prepared((db, { account, cost, steps, tokens, saved }: Tables["budget_accounts"]) =>
  db
    .insertInto("budget_accounts")
    .values({ account, cost, steps, tokens, saved })
    .onConflict((conflict) =>
      conflict.column("account").doUpdateSet((row) => ({
        cost: row("budget_accounts.cost", "+", cost),
        steps: row("budget_accounts.steps", "+", steps),
        tokens: row("budget_accounts.tokens", "+", tokens),
        saved: row("budget_accounts.saved", "+", saved),
      })),
    ),
);

const addToSpend = prepared((db, spent: Tables["budget_spend"]) =>
  db
    .insertInto("budget_spend")
    .values(spent)
    .onConflict((conflict) =>
      conflict.columns(["day", "caller", "kind", "name"]).doUpdateSet((row) => ({
        calls: row("budget_spend.calls", "+", spent.calls),
        cost: row("budget_spend.cost", "+", spent.cost),
        estimated_cost: row("budget_spend.estimated_cost", "+", spent.estimated_cost),
        input_tokens: row("budget_spend.input_tokens", "+", spent.input_tokens),
        output_tokens: row("budget_spend.output_tokens", "+", spent.output_tokens),
        cached_tokens: row("budget_spend.cached_tokens", "+", spent.cached_tokens),
        saved: row("budget_spend.saved", "+", spent.saved),
      })),
    ),
);

export async function readAccount(db: Db, account: string): Promise<Usage> {
  const [row] = (await selectAccount(db, account)).rows;
  return row ?? { cost: 0, steps: 0, tokens: 0, saved: 0 };
}

/** Every account is kept whether or not it has a limit, so that a limit set at noon counts the morning too. */
export async function pay(db: Db, accountKeys: AccountKeys, payment: Payment): Promise<void> {
  const { kind, name, calls, cost, inputTokens = 0, outputTokens = 0, cachedTokens = 0, saved = 0 } = payment;
  const tokens = inputTokens + outputTokens;
  const steps = payment.isStep ? 1 : 0;
  const estimated = payment.estimated ? cost : 0;
  const charged = [
    callerAccount(accountKeys),
    actorAccount(accountKeys),
    ...(accountKeys.jobId ? [jobAccount(accountKeys.jobId)] : []),
  ];
  for (const account of charged) await addToAccount(db, { account, cost, steps, tokens, saved });
  const sums = {
    calls,
    cost,
    estimated_cost: estimated,
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cached_tokens: cachedTokens,
    saved,
  };
  await addToSpend(db, { day: accountKeys.day, caller: accountKeys.owner.caller, kind, name, ...sums });
}
