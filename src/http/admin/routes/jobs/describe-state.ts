import type { JobItem } from "./views.ts";

/** What most needs a look comes first. */
const REMARKS = [
  ["unsettled", "write unknown"],
  ["pending", "write needs approval"],
  ["dispatching", "write under way"],
  ["approved", "write not sent yet"],
] as const;

/**
 * A job's state as the console and the command line say it: the `usual` words, unless one of its writes would make them
 * mislead. `stage` is then that write's.
 */
export function describeState({ finished_at, writes }: JobItem, usual: string) {
  const waits = !finished_at && writes.pending > 0;
  const base = waits ? "waits for a person" : usual;
  // While a job runs, a write on its way is ordinary.
  const [stage, remark] = REMARKS.find(([stage]) => writes[stage] > 0 && (finished_at || stage === "unsettled")) ?? [];
  return { words: remark ? `${base}, ${remark}` : base, stage: stage ?? (waits ? "pending" : undefined) };
}
