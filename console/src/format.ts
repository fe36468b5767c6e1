export { roundedDollars as usd } from "../../src/core/money.ts";

/** The two largest units of a length of time. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const pair = (large: number, unit: string, small: number, smallUnit: string) =>
    `${Math.floor(large)}\u00a0${unit}${small >= 1 ? ` ${Math.floor(small)}\u00a0${smallUnit}` : ""}`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return pair(seconds / 60, "min", seconds % 60, "s");
  if (seconds < 86_400) return pair(seconds / 3600, "h", (seconds % 3600) / 60, "min");
  return pair(seconds / 86_400, "d", (seconds % 86_400) / 3600, "h");
}

/** A length of time in its nearest unit, for where the exact figure is beside the point. */
export function roughly(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  if (seconds < 59.5 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 47.5 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export const count = (amount: number, one: string, many = `${one}s`) =>
  `${amount.toLocaleString("en-US")} ${amount === 1 ? one : many}`;

export function size(bytes: number): string {
  if (bytes < 1000) return count(bytes, "byte");
  const [amount, unit] = bytes < 999_500 ? [bytes / 1e3, "kB"] : [bytes / 1e6, "MB"];
  return `${amount.toFixed(amount < 9.95 ? 1 : 0)}\u00a0${unit}`;
}

/** A fixed code, such as `time_limit`, as words. */
export const spoken = (code: string) => code.replaceAll("_", " ");
