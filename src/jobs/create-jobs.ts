import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { Service } from "../core/health.ts";
import { within } from "../lib/async/promises.ts";
import { acceptJob } from "./accept-job.ts";
import { stopJob } from "./end-job.ts";
import { expireTexts } from "./expire-texts.ts";
import { type Ending, isOpen, type JobReport, type JobState } from "./job.ts";
import type { JobParts, Jobs, Shelf } from "./job-service.ts";
import { createQueue } from "./queue.ts";
import { listJobs, onShelf, readReport, readTask, updateJob } from "./rows.ts";
import { Runs } from "./runs.ts";
import { createWaits } from "./waits.ts";

/** How long a cancel, or the gateway's own stop, waits for a job's end to be on record. */
const PATIENCE_MS = 5000;

export function createJobs(parts: JobParts): Jobs & Service {
  const { store, log, clock, logger } = parts;
  const runs = new Runs(parts);
  const chores = [createQueue(parts, runs), expireTexts(parts)];
  const { wait, endAll: endWaits } = createWaits(parts);

  async function cancel(job: JobReport, operator?: string): Promise<JobReport> {
    if (!isOpen(job)) return job;
    const ending: Ending = { state: "cancelled", detail: `${operator ?? "Its owner"} cancelled the job.`, operator };
    runs.stop(job.id, ending);
    log
      .insist((tx) => stopJob(parts, tx, job.id, ending))
      .catch((err) => logger.error({ err, job_id: job.id }, "A cancel could not be recorded."));
    const after = await wait(job, { timeoutMs: log.failure ? 0 : PATIENCE_MS });
    // The stop goes ahead of every other change, so this is how the job will end.
    return isOpen(after) ? { ...after, state: "cancelled", ending } : after;
  }

  return {
    accept: (request, origin) => acceptJob(parts, request, origin),
    get: (id, shelf) => readReport(parts, id, shelf),
    taskOf: (id) => readTask(store.read, id),
    list: (filter) => listJobs(parts, filter),
    wait,
    cancel,
    reset: (shelf) => log.commit((tx) => clearShelf(parts, tx, shelf)),

    received(id) {
      log
        .insist(({ db }) => updateJob(db, id, { join_key: null }))
        .catch((err) => logger.warn({ err, job_id: id }, "A result's delivery could not be noted."));
    },

    async start() {
      await Promise.all(chores.map((chore) => chore.start()));
    },

    async stop() {
      await Promise.all(chores.map((chore) => chore.stop()));
      // What cannot be recorded now is recovered by the next process, once this one is gone.
      await within(clock, PATIENCE_MS, runs.interruptAll());
      endWaits();
    },
  };
}

async function clearShelf(parts: JobParts, tx: Tx, shelf: Shelf): Promise<Partial<Record<JobState, number>>> {
  const cleared = await tx.db
    .updateTable("jobs")
    .set({ cleared: 1, join_key: null })
    .where((where) => where.and(onShelf(shelf)))
    .returning(["id", "state"])
    .execute();
  const counts: Partial<Record<JobState, number>> = {};
  for (const job of cleared) {
    counts[job.state] = (counts[job.state] ?? 0) + 1;
    if (isOpen(job)) await stopJob(parts, tx, job.id, { state: "cancelled", detail: "Its owner reset its jobs." });
  }
  tx.record({ event: "jobs.cleared", ...under(shelf), agent: shelf.agent, count: cleared.length });
  return counts;
}
