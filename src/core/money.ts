/** Money in whole billionths of a US dollar, so that sums are exact. A double holds nine million dollars of them. */
export type Nanos = number;

export const toNanos = (usd: number): Nanos => Math.min(Number.MAX_SAFE_INTEGER, Math.round(usd * 1e9));
export const toUsd = (nanos: Nanos): number => nanos / 1e9;

function written(usd: number, places: number): string {
  const [whole = "", fraction = ""] = usd.toFixed(places).split(".");
  return `$${whole.replace(/\B(?=(\d{3})+$)/g, ",")}.${fraction.replace(/0+$/, "").padEnd(2, "0")}`;
}

/** Every digit, for a limit, a refusal or a receipt, where two amounts must not look alike. */
export const dollars = (usd: number): string => written(usd, usd < 1e6 ? 9 : 2);

/** For a list or a chart. A model call can cost a fraction of a cent, which must not read as nothing. */
export function roundedDollars(usd: number): string {
  if (usd === 0 || usd >= 1) return written(usd, 2);
  return written(usd, Math.min(9, Math.max(4, 1 - Math.floor(Math.log10(usd)))));
}
