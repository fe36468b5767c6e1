import { Refusal } from "../core/refusal.ts";
import { waitFor } from "../store/wait-for.ts";
import { isOpen, type Job, type JobReport, topicOf } from "./job.ts";
import type { JobParts, JobWait } from "./job-service.ts";
import { readReport } from "./rows.ts";

/** The clients of this process that wait for a job, which may run anywhere. */
export function createWaits(parts: JobParts) {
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
      if (latest) onLook?.(latest);
      return undefined;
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
