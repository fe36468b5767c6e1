import type { Tx } from "../audit/run-changes.ts";
import { callerOf } from "../policy/scope.ts";
import { findWaitingJobs } from "../writes/find-writes.ts";
import { endJob, stopJob } from "./end-job.ts";
import {
  canResume,
  canRun,
  INTERRUPTED,
  isMetered,
  type Job,
  type JobEnding,
  limitOf,
  OPEN_STATES,
  outOfTime,
} from "./job.ts";
import type { JobParts } from "./job-service.ts";
import { noteWait } from "./queued-waits.ts";
import { readOpenJobs, toJob, updateJob } from "./rows.ts";
import type { Runs } from "./runs.ts";
import { fullLimitsOf } from "./terms.ts";

const FROZEN: JobEnding = {
  state: "cancelled",
  reason: "frozen",
  detail: "An operator froze the gateway, which stops every job on an agent without lanes.",
};
const CALLER_REMOVED: JobEnding = {
  state: "cancelled",
  reason: "caller_removed",
  detail: "The job's caller, or its actor, was removed from the settings.",
};
const AGENT_CHANGED: JobEnding = {
  state: "failed",
  reason: "interrupted",
  detail: "The job's agent was removed, or its lanes or sandboxes were switched on or off.",
};

/** Ends every open job that may not go on, and returns the others. */
export async function sweep(parts: JobParts, runs: Runs): Promise<Job[]> {
  const { store, log, logger, agents, approvals } = parts;
  // Taken before the read: a run that ends meanwhile must not pass for one that this process has lost.
  const here = runs.ids();
  const open = await readOpenJobs(store.read);
  const stillOpen = new Set(open.map(({ id }) => id));
  // Another replica took this process for dead, and has ended its jobs.
  for (const id of here) if (!stillOpen.has(id)) runs.stop(id, INTERRUPTED);
  if (open.length === 0) return [];

  if (here.size > 0) runs.setWaiting(await findWaitingJobs(store.read));
  const frozen = (await approvals.frozen(store.read)) !== undefined;
  const ours = await inOurCare(parts, open);
  const waiting = open.filter((job) => job.waitingSince !== null);
  const changes: (() => Promise<void>)[] = [];
  const goingOn = open.filter((job) => {
    if (!ours.has(job.processId)) return true;
    const orphan = job.state === "running" && !here.has(job.id);
    const ending = orphan ? INTERRUPTED : (job.ending ?? reasonToEnd(parts, job, frozen, runs.usedMs(job)));
    if (!ending && job.state === "pending") changes.push(() => noteWait(parts, job, waiting));
    if (!ending) return true;
    if (here.has(job.id)) runs.stop(job.id, ending);
    else changes.push(() => log.commit((tx) => (orphan ? endJob : stopJob)(parts, tx, job.id, ending)));
    if (orphan && job.runId !== null) {
      // Not awaited: an agent that does not answer must not hold up the queue.
      agents
        .get(job.agent)
        ?.stopOrphan(job.runId)
        .catch((err) => logger.warn({ err, job_id: job.id }, "An interrupted job's run could not be stopped."));
    }
    return false;
  });
  await Promise.all(changes.map((change) => change()));
  return goingOn;
}

/** This process, and those that are gone. A living replica judges its own jobs, by settings that may be newer than ours. */
async function inOurCare({ store }: JobParts, open: readonly Job[]): Promise<Set<string>> {
  const ours = new Set([store.processId]);
  for (const other of new Set(open.map((job) => job.processId))) {
    if (!ours.has(other) && (await store.isGone(other))) ours.add(other);
  }
  return ours;
}

function reasonToEnd(
  { settings, agents, clock }: JobParts,
  job: Job,
  frozen: boolean,
  usedMs: number,
): JobEnding | undefined {
  const caller = callerOf(settings.current, job.owner);
  const metered = isMetered(job);
  if (!caller) return CALLER_REMOVED;
  const agent = agents.get(job.agent);
  if (!agent || !canRun(agent, job)) return AGENT_CHANGED;
  if (frozen && !metered) return FROZEN;
  const limitMs = Math.min(limitOf(job), Math.ceil(1000 * caller.limits.job_seconds));
  if (usedMs >= limitMs) return outOfTime(limitMs);
  // A running job's own clock sees to its deadline.
  const isLate = job.state === "pending" && job.terms.deadline <= clock.now();
  return isLate ? outOfTime(fullLimitsOf(job).wallMs) : undefined;
}

const RESTORED: JobEnding = {
  state: "failed",
  reason: "interrupted",
  detail: "The gateway was restored from a backup. The job may have run since that was made, so it is not started.",
  resume: "never",
};

/** Dooms every open job of a restored database. The gateway ends them, each with its entry, before it is ready. */
export async function afterRestore({ db }: Tx): Promise<void> {
  // One that had ended may have been resumed since, and nothing here shows what the new job sent.
  const failed = db.selectFrom("jobs").selectAll().where("state", "=", "failed");
  for (const job of (await failed.execute()).map(toJob).filter(canResume))
    await updateJob(db, job.id, { ending: JSON.stringify({ ...job.ending, resume: "never" }) });
  await db
    .updateTable("jobs")
    .set({ ending: JSON.stringify(RESTORED) })
    .where("state", "in", OPEN_STATES)
    .execute();
}
