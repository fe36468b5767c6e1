import type { Tx } from "../audit/audit-log.ts";
import { type Ending, OPEN_STATES } from "./job.ts";

const RESTORED: Ending = {
  state: "failed",
  reason: "interrupted",
  detail: "The gateway was restored from a backup. The job may have run since that was made, so it is not started.",
};

/** Dooms every open job of a restored database. The gateway ends them, each with its entry, before it is ready. */
export async function afterRestore({ db }: Tx): Promise<void> {
  await db
    .updateTable("jobs")
    .set({ ending: JSON.stringify(RESTORED) })
    .where("state", "in", OPEN_STATES)
    .execute();
}
