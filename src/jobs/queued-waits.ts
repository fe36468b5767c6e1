// A job that has not started can wait for a person too. It then keeps its place, and its clock stands still.
import { isBeingDealtWith } from "../writes/resumed.ts";
import { inSameSession, type Job, QUEUE_TOPIC } from "./job.ts";
import type { JobParts } from "./job-service.ts";
import { readOpenJob, updateJob } from "./rows.ts";

/** Starts or ends the wait of a pending job, given the open jobs that are `waiting`. */
export async function noteWait({ store, log, clock }: JobParts, job: Job, waiting: readonly Job[]): Promise<void> {
  const isWaiting = job.waitingSince !== null;
  const holdsItUp = (other: Job) =>
    inSameSession(job, other) && (other.state === "running" || other.number < job.number);
  // One that took requests over starts once they have been decided and sent, so that it can be told how they went.
  const waits =
    waiting.some(holdsItUp) ||
    (isWaiting && job.terms.resumes !== undefined && (await isBeingDealtWith(store.read, job.id)));
  if (waits === isWaiting) return;
  await log.commit(async (tx) => {
    const latest = await readOpenJob(tx.db, job.id);
    if (latest?.state !== "pending") return;
    const now = Math.round(clock.now());
    const waited_ms = latest.waitedMs + Math.max(0, now - (latest.waitingSince ?? now));
    await updateJob(tx.db, job.id, { waiting_since: waits ? now : null, waited_ms });
    tx.announce(QUEUE_TOPIC);
  });
}
