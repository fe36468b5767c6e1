export const DAY_MS = 86_400_000;

/** Epoch milliseconds in the form that every answer and entry gives a time: RFC 3339, in UTC. */
export function rfc3339(ms: number): string;
export function rfc3339(ms: number | null): string | null;
export function rfc3339(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
