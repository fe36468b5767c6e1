import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { heirOf, isOpen } from "../jobs/job.ts";
import { openJobOfSchedule, toJob } from "../jobs/rows.ts";
import type { Db } from "../store/store.ts";
import { deleteSchedule, pauseSchedule } from "./changes.ts";
import { queueNews } from "./outbox.ts";
import { readSchedule, updateSchedule } from "./rows.ts";
import type { Schedule } from "./schedule.ts";

type Parts = Pick<Context, "settings" | "clock">;

export async function countFailure(parts: Parts, tx: Tx, schedule: Schedule, why: string): Promise<void> {
  const failures = schedule.failures + 1;
  await updateSchedule(tx, schedule.id, { failures });
  if (failures < parts.settings.current.limits.schedule_failures || schedule.once) return;
  const after = failures === 1 ? ", since it failed." : `, since it failed ${failures} times in a row. The last time:`;
  await pauseSchedule(tx, schedule, { reason: "failures", why: `${after} ${why}` }, parts.clock.now());
}

/** The schedule's oldest job whose end has not been dealt with, if that has ended. */
async function nextEnded(db: Db, { id, countedTo }: Schedule) {
  const later = db.selectFrom("jobs").selectAll().where("schedule_id", "=", id).where("number", ">", countedTo);
  const row = await later.orderBy("number").limit(1).executeTakeFirst();
  return row && !isOpen(row) ? toJob(row) : undefined;
}

/** Deals with the end of each of a schedule's jobs, once: it queues the deliveries, and counts failures in a row. */
export async function countResults(parts: Parts, tx: Tx, id: string): Promise<void> {
  for (;;) {
    const schedule = await readSchedule(tx.db, id);
    const job = schedule && (await nextEnded(tx.db, schedule));
    if (!schedule || !job) return;
    await updateSchedule(tx, id, { counted_to: job.number, ...(job.state === "completed" && { failures: 0 }) });
    // A restart has put another job in its place, and that one's end is the tick's.
    if (heirOf(job)) continue;
    await queueNews(tx, schedule, { event: "job.ended", jobId: job.id }, parts.clock.now());
    if (job.ending?.state === "failed") await countFailure(parts, tx, schedule, job.ending.detail);
  }
}

/** Whether one that had a single tick has nothing left to do. */
export async function isSpent(db: Db, id: string): Promise<boolean> {
  const schedule = await readSchedule(db, id);
  if (schedule?.nextAt !== null || (await openJobOfSchedule(db, id)) || (await nextEnded(db, schedule))) return false;
  return !(await db.selectFrom("deliveries").select("id").where("schedule_id", "=", id).limit(1).executeTakeFirst());
}

export async function deleteIfSpent({ clock }: Parts, tx: Tx, schedule: Schedule): Promise<void> {
  if (await isSpent(tx.db, schedule.id)) await deleteSchedule(tx, schedule, { reason: "ended" }, clock.now());
}
