import type { Entry } from "../audit/entry.ts";
import type { Db } from "../store/store.ts";
import type { Job } from "./job.ts";

/** The entries of these jobs, oldest first. Those of a commit that is still open are not among them. */
export async function readTrail(db: Db, jobIds: readonly string[]): Promise<Entry[]> {
  const rows = await db
    .selectFrom("audit_entries")
    .select("leaf")
    .where("job_id", "in", jobIds)
    .orderBy("seq")
    .execute();
  return rows.map(({ leaf }) => JSON.parse(leaf));
}

/** When an interrupted job's clock stopped. The time for which its gateway was down is not its own. */
export function lastActiveAt(job: Job, trail: readonly Entry[]): number {
  const isFoundCutOff = ({ event, outcome, reason }: Entry) =>
    event.startsWith("write.") || outcome === "interrupted" || reason === "gateway_stopped";
  const end = trail.find(({ event }) => event === "job.ended")?.seq ?? Infinity;
  const last = trail.findLast((entry) => entry.seq < end && !isFoundCutOff(entry));
  return job.waitingSince ?? (last ? Date.parse(last.time) : job.createdAt);
}
