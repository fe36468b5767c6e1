import type { SpendView } from "../../../../src/http/admin/routes/spend.ts";
import { count, usd } from "../../format.ts";

export type Grouping = (row: SpendView) => string;

/** What a chart adds up, and how it says the sum. */
export interface Measure {
  of(row: SpendView): number;
  say(amount: number): string;
}

export const COST: Measure = { of: (row) => row.cost_usd, say: usd };
export const CALLS: Measure = { of: (row) => row.calls, say: (calls) => count(calls, "call") };
export const TOKENS: Measure = {
  of: (row) => row.input_tokens + row.output_tokens,
  say: (tokens) => tokens.toLocaleString("en-US", { notation: "compact" }),
};

export const sum = (rows: readonly SpendView[], { of }: Pick<Measure, "of">) =>
  rows.reduce((total, row) => total + of(row), 0);

export const total = (rows: readonly SpendView[], measure: Measure) => measure.say(sum(rows, measure));

/** Each group with its sum, the largest first. */
export function totalsBy(rows: readonly SpendView[], grouping: Grouping, measure: Measure) {
  return [...Map.groupBy(rows, grouping)]
    .map(([name, group]) => ({ name, amount: sum(group, measure), calls: sum(group, CALLS) }))
    .sort((one, other) => other.amount - one.amount || other.calls - one.calls);
}

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
export const dayName = (day: string | undefined) => day && DAY.format(new Date(day));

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
