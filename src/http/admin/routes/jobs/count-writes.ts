import { sql } from "kysely";
import type { Db } from "../../../../store/store.ts";
import { type JobItem, stageOf } from "./views.ts";

/** Counts the unfinished writes of these jobs in one query, and returns the function that gives one job's counts. */
export async function countWrites(db: Db, jobIds: readonly string[]): Promise<(jobId: string) => JobItem["writes"]> {
  const rows =
    jobIds.length === 0
      ? []
      : await db
          .selectFrom("writes")
          .select(["job_id", "state"])
          .where("job_id", "in", jobIds)
          // Asked as expressions, so that the planner keeps to the index on jobs. The last is that of `needsSettling`.
          .where(({ eb, or, and }) =>
            or([
              eb(sql`state || ''`, "in", ["pending", "approved", "dispatching", "unknown"]),
              and([eb(sql`state || ''`, "=", "failed"), eb("held_action", "is not", null)]),
            ]),
          )
          .execute();
  return (jobId) => {
    const counts = { pending: 0, approved: 0, dispatching: 0, unsettled: 0 };
    for (const { job_id, state } of rows) if (job_id === jobId) counts[stageOf(state)]++;
    return counts;
  };
}
