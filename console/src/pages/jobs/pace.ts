import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";

/** How often a job's page is read again. A stream would hold one of the six connections that all tabs share. */
export function paceOf(job: JobView | undefined): number {
  // It never stops: a write can end, or be settled, long after its job.
  if (job?.finished_at) return Object.values(job.writes).some(Boolean) ? 1000 : 5000;
  // Often enough for the agent's words to flow.
  return job?.state === "running" && job.approvals.length === 0 ? 300 : 1000;
}
