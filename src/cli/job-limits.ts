import { type Command, InvalidArgumentError } from "commander";
import { dollars } from "../core/index.ts";
import type { JobView } from "../http/admin/routes/jobs/views.ts";

export interface LimitOptions {
  readonly maxCost?: number;
  readonly maxDuration?: number;
  readonly tools?: string[];
}

/** The options with which `run` and `jobs resume` limit a job. */
export const withLimitOptions = (command: Command): Command =>
  command
    .option("--max-cost <usd>", "the most that it may cost", amount)
    .option("--max-duration <seconds>", "the longest that it may take", amount)
    .option("--tools <names>", "the only tools that it may call, with commas between", names);

export const limitFields = ({ maxCost, maxDuration, tools }: LimitOptions) => ({
  max_cost_usd: maxCost,
  max_duration_s: maxDuration,
  tools_allowed: tools,
});

export function limitsInWords({ limits: { max_duration_s, max_cost_usd, max_steps } }: JobView): string {
  return `at most ${max_duration_s} s${max_cost_usd === null ? "" : `, ${dollars(max_cost_usd)} and ${max_steps} steps`}`;
}

function amount(value: string): number {
  if (!/^(\d+\.?\d*|\.\d+)(e-?\d+)?$/i.test(value))
    throw new InvalidArgumentError("Give a number, such as 30 or 0.25.");
  return Number(value);
}

export function names(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(/[\s,]+/).filter(Boolean)];
}
