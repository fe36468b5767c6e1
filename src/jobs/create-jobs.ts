import { under } from "../audit/entry.ts";
import { loadStored } from "../audit/load-stored.ts";
import type { Tx } from "../audit/run-changes.ts";
import { Refusal, type Service } from "../core/index.ts";
import { sleep, within } from "../lib/async/index.ts";
import { fileNameFault } from "../lib/text/file-name.ts";
import { bytesOf } from "../store/bytes-of.ts";
import { readTask } from "../store/read-task.ts";
import { wholeId } from "../store/short-ids.ts";
import { waitFor } from "../store/wait-for.ts";
import { acceptJob, acceptResume } from "./accept-job.ts";
import { stopJob } from "./end-job.ts";
import { expireTexts } from "./expire-texts.ts";
import { readBlob } from "./files/blobs.ts";
import { expireFiles } from "./files/expire-files.ts";
import { outputsOf, readSet } from "./files/file-sets.ts";
import {
  heirOf,
  isOpen,
  isResumedByRepeat,
  type Job,
  type JobEnding,
  type JobReport,
  type JobState,
  topicOf,
} from "./job.ts";
import type { JobParts, JobScope, Jobs, JobWait } from "./job-service.ts";
import { createQueue } from "./queue.ts";
import { inJobScope, listJobs, readJob, readReport, updateJob } from "./rows.ts";
import { Runs } from "./runs.ts";

/** How long a cancel, or the gateway's own stop, waits for a job's end to be on record. */
const RECORD_END_MS = 5000;
const DRAIN_LOOK_MS = 50;

export function createJobs(parts: JobParts): Jobs & Service & { drain(): Promise<void> } {
  const { settings, store, log, clock, logger } = parts;
  const runs = new Runs(parts);
  const queue = createQueue(parts, runs);
  const tasks = [queue, expireTexts(parts), expireFiles(parts)];
  const { wait, endAll: endWaits } = createWaits(parts);

  async function cancel(job: JobReport, operator?: string): Promise<JobReport> {
    const heirId = heirOf(job);
    const heir = heirId && (await readReport(parts, heirId));
    if (heir) return cancel(heir, operator);
    if (!isOpen(job)) return job;
    const ending: JobEnding = { state: "cancelled", detail: `${operator ?? "Its owner"} cancelled the job.`, operator };
    runs.stop(job.id, ending);
    log
      .commitWithRetry((tx) => stopJob(parts, tx, job.id, ending))
      .catch((err) => logger.error({ err, job_id: job.id }, "A cancel could not be recorded."));
    const after = await wait(job, { timeoutMs: log.failure ? 0 : RECORD_END_MS });
    // The stop goes ahead of every other change, so this is how the job will end.
    return isOpen(after) ? { ...after, state: "cancelled", ending } : after;
  }

  return {
    accept: (request, origin) => acceptJob(parts, request, origin),
    resume: (job, limits, origin = {}) => acceptResume(parts, job, limits, origin),
    get: async (id, scope) =>
      readReport(parts, await wholeId(store.read, "jobs", id, scope?.owner).catch(() => id), scope),
    async taskOf(id) {
      const size = store.read.selectFrom("job_texts").select(bytesOf("task").as("bytes")).where("job_id", "=", id);
      const bytes = (await size.executeTakeFirst())?.bytes;
      return loadStored(parts, { asker: "tasks", bytes }, () => readTask(store.read, id));
    },
    async file({ id }, name) {
      const [file] = fileNameFault(name) ? [] : await readSet(store.read, outputsOf(id), name);
      return file && { ...file, read: (from, to) => readBlob(store.read, file, from, to) };
    },
    list: (filter) => listJobs(parts, filter),
    wait,
    cancel,
    reset: (scope) => log.commit((tx) => clearScope(parts, tx, scope)),

    received(id) {
      const received = { join_key: null, received_at: Math.round(parts.clock.now()) };
      log
        .commitWithRetry(async ({ db }) => {
          // A client that has heard of an interruption repeats its request, and a new job would do everything again.
          if (!isResumedByRepeat(await readJob(db, id))) await updateJob(db, id, received);
        })
        .catch((err) => logger.warn({ err, job_id: id }, "A result's delivery could not be noted."));
    },

    async start() {
      await Promise.all(tasks.map((task) => task.start()));
    },

    /** Starts no more jobs, and gives those at work `drain_seconds` to end. One that waits for a person would only use that up. */
    async drain() {
      const until = clock.monotonic() + 1000 * settings.current.limits.drain_seconds;
      await within(clock, until - clock.monotonic(), queue.close());
      if (runs.atWork() > 0 && clock.monotonic() < until)
        logger.info({ jobs: runs.atWork() }, "Waiting for running jobs to end (limits.drain_seconds).");
      while (runs.atWork() > 0 && clock.monotonic() < until) await sleep(clock, DRAIN_LOOK_MS);
    },

    async stop() {
      await Promise.all(tasks.map((task) => task.stop()));
      // What cannot be recorded now is recovered by the next process, once this one is gone.
      await within(clock, RECORD_END_MS, runs.interruptAll());
      endWaits();
    },
  };
}

async function clearScope(parts: JobParts, tx: Tx, scope: JobScope): Promise<Partial<Record<JobState, number>>> {
  const cleared = await tx.db
    .updateTable("jobs")
    .set({ cleared: 1, join_key: null })
    .where((where) => where.and(inJobScope(scope)))
    .returning(["id", "state"])
    .execute();
  const counts: Partial<Record<JobState, number>> = {};
  for (const job of cleared) {
    counts[job.state] = (counts[job.state] ?? 0) + 1;
    if (isOpen(job)) await stopJob(parts, tx, job.id, { state: "cancelled", detail: "Its owner reset its jobs." });
  }
  tx.record({ event: "jobs.cleared", ...under(scope), agent: scope.agent, count: cleared.length });
  return counts;
}

/** The clients of this process that wait for a job, which may run anywhere. */
function createWaits(parts: JobParts) {
  const waits = new Set<() => void>();
  let stopped = false;

  async function wait({ id }: Job, { signal, timeoutMs, onLook }: JobWait): Promise<JobReport> {
    const over = new AbortController();
    const end = () => over.abort();
    if (stopped || signal?.aborted) end();
    signal?.addEventListener("abort", end);
    waits.add(end);

    let latest: JobReport | undefined;
    await waitFor(parts, { topic: topicOf(id), signal: over.signal, timeoutMs }, async () => {
      // The job outlasts a database that is briefly away, and so does the wait.
      latest = await readReport(parts, id).catch(() => latest);
      if (latest && !isOpen(latest)) return true;
      return (latest && (await onLook?.(latest).catch(() => false))) || undefined;
    }).finally(() => {
      waits.delete(end);
      signal?.removeEventListener("abort", end);
    });
    if (latest) return latest;
    const words = "The job was accepted, and the database cannot be read for its state. Ask for it again shortly.";
    throw new Refusal("outcome_unknown", "store_unreadable", words, { job_id: id });
  }

  return {
    wait,
    /** When the gateway stops, a client whose job is still queued gets its id, and not a closed connection. */
    endAll(): void {
      stopped = true;
      for (const end of waits) end();
    },
  };
}
