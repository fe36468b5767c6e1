import type { SpendView } from "../../../../src/doors/admin/routes/spend.ts";

export type Grouping = (row: SpendView) => string;

type Amount = "cost_usd" | "estimated_usd" | "calls" | "input_tokens" | "output_tokens";

export const sum = (rows: readonly SpendView[], amount: Amount) => rows.reduce((total, row) => total + row[amount], 0);

/** Each group's cost and calls, the dearest first. */
export function totalsBy(rows: readonly SpendView[], grouping: Grouping) {
  return [...Map.groupBy(rows, grouping)]
    .map(([name, group]) => ({ name, cost: sum(group, "cost_usd"), calls: sum(group, "calls") }))
    .sort((one, other) => other.cost - one.cost || other.calls - one.calls);
}

/** The last `span` UTC days, ending with today. */
export function lastDays(span: number): string[] {
  const dayOf = (daysAgo: number) => new Date(Date.now() - daysAgo * 86_400_000).toISOString().slice(0, 10);
  return Array.from({ length: span }, (_, index) => dayOf(span - 1 - index));
}

/** The least round number that is not below `amount`, for the top of an axis. */
export function roundUp(amount: number): number {
  if (amount <= 0) return 1;
  const magnitude = 10 ** Math.floor(Math.log10(amount));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= amount) ?? 10);
}
