/** Money in whole billionths of a US dollar, so that sums are exact. A double holds nine million dollars of them. */
export type Nanos = number;

export const toNanos = (usd: number): Nanos => Math.min(Number.MAX_SAFE_INTEGER, Math.round(usd * 1e9));
export const toUsd = (nanos: Nanos): number => nanos / 1e9;
