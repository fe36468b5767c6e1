import { z } from "zod";
import type { Budget } from "../../../budget/budget.ts";
import { type ErrorCode, PropylonError, Refusal, type RefusalStatus, toUsd } from "../../../core/index.ts";
import { isOpen, JOB_STATES, type JobReport } from "../../../jobs/job.ts";
import { limitFields, limitsIn } from "../../../jobs/job-fields.ts";
import type { Jobs } from "../../../jobs/job-service.ts";
import { EVENT_STREAM } from "../../../lib/net/sse.ts";
import { cutPage } from "../../../lib/page.ts";
import { failuresOf } from "../../../models/failures.ts";
import type { Approvals } from "../../../writes/approvals.ts";
import { needsSettling } from "../../../writes/write.ts";
import { pageOf, type Route, route, Stream, someOf, whole } from "../route.ts";
import { countWrites } from "./jobs/count-writes.ts";
import { jobEvents } from "./jobs/events.ts";
import { requestOf, startBody } from "./jobs/start.ts";
import { startWarnings, type WarningParts } from "./jobs/start-warnings.ts";
import { stderrOf } from "./jobs/stderr.ts";
import { itemOf, jobItem, jobView, startedJob, viewOf } from "./jobs/views.ts";

const CODES: Partial<Record<RefusalStatus, ErrorCode>> = {
  invalid_arguments: "invalid",
  limit_reached: "limit_reached",
  unavailable: "unavailable",
};

function asError(error: unknown): never {
  if (!(error instanceof Refusal)) throw error;
  const isConflict = ["not_resumable", "expired", "still_running"].includes(error.reason);
  throw new PropylonError(isConflict ? "conflict" : (CODES[error.status] ?? "forbidden"), error.message);
}

const UNFINISHED = ["pending", "approved", "dispatching", "unknown", "failed"] as const;

const name = z.string().regex(/^[\x20-\x7e]+$/, "must be a name from the settings");

export function jobsRoutes(
  parts: WarningParts & { jobs: Jobs; budget: Budget; approvals: Pick<Approvals, "list"> },
): Route[] {
  const { store, jobs, budget, approvals } = parts;

  async function find(id: string): Promise<JobReport> {
    const job = await jobs.get(id);
    if (!job) throw new PropylonError("not_found", "There is no job with that id. `propylon jobs list` shows them.");
    return job;
  }

  async function show(job: JobReport) {
    const counts = (await countWrites(store.read, [job.id]))(job.id);
    const writes = Object.values(counts).some(Boolean)
      ? await approvals.list({ jobId: job.id, states: UNFINISHED })
      : [];
    const unfinished = writes.filter((write) => write.state !== "failed" || needsSettling(write));
    const saved_usd = toUsd((await budget.usage(store.read, job.id)).saved);
    const backend_failures = await failuresOf(store.read, job.id);
    const stderr = job.state === "failed" ? await stderrOf(store.read, job.id) : null;
    return viewOf(job, await jobs.taskOf(job.id), { counts, unfinished }, { saved_usd, backend_failures, stderr });
  }

  return [
    route({
      method: "GET",
      path: "/jobs",
      summary: "List jobs, newest first",
      role: "auditor",
      query: z.strictObject({
        state: someOf(JOB_STATES).optional(),
        caller: name.optional(),
        agent: name.optional(),
        schedule: name.optional().describe("A schedule's id."),
        before: whole(0, 2e9).optional(),
        limit: whole(1, 500).default(50),
      }),
      returns: pageOf(jobItem, z.int()),
      async handle({ query: { state, limit, ...filter } }) {
        const found = await jobs.list({ ...filter, states: state, limit: limit + 1 });
        const { items, next } = cutPage(found, limit, ({ number }) => number);
        const writesOf = await countWrites(
          store.read,
          items.map(({ id }) => id),
        );
        return { items: items.map((job) => itemOf(job, writesOf(job.id))), next };
      },
    }),

    route({
      method: "POST",
      path: "/jobs",
      summary: "Start a job in a caller's name",
      role: "admin",
      body: startBody,
      returns: startedJob,
      async handle({ body, operator, signal }) {
        const request = await requestOf(body, parts);
        const job = await jobs.accept(request, { operator: operator.name, requestId: body.request_id }).catch(asError);
        const warnings = startWarnings(parts, request, job, signal);
        return { ...(await show(await find(job.id))), replayed: !isOpen(job) || undefined, warnings };
      },
    }),

    route({
      method: "GET",
      path: "/jobs/:id",
      summary: "Show a job with its task, limits and result",
      role: "auditor",
      returns: jobView,
      handle: async ({ param }) => show(await find(param("id"))),
    }),

    route({
      method: "POST",
      path: "/jobs/:id/resume",
      summary: "Carry on a job that was interrupted or met a limit, as a new job. A job is resumed once",
      role: "admin",
      body: limitFields,
      returns: startedJob,
      async handle({ param, body, operator, signal }) {
        const [old, limits] = [await find(param("id")), limitsIn(body)];
        const job = await jobs.resume(old, limits, { operator: operator.name }).catch(asError);
        const warnings = old.resumedBy ? [] : startWarnings(parts, limits, job, signal);
        return { ...(await show(await find(job.id))), replayed: old.resumedBy !== null || undefined, warnings };
      },
    }),

    route({
      method: "POST",
      path: "/jobs/:id/cancel",
      summary: "Stop a job. One that has ended is unchanged",
      role: "approver",
      returns: jobView,
      handle: async ({ param, operator }) => show(await jobs.cancel(await find(param("id")), operator.name)),
    }),

    route({
      method: "GET",
      path: "/jobs/:id/events",
      summary:
        "Follow a job to its end: an `entry` event for each entry of its trail, `text` events with the agent's words, and `job` events with its state",
      role: "auditor",
      query: z.strictObject({
        after: whole(0, 2e9).optional().describe("The last `seq` seen. Unset: from its first entry."),
      }),
      returns: EVENT_STREAM,
      async handle({ param, query, signal }) {
        const { id } = await find(param("id"));
        const view = async () => show(await find(id));
        return new Stream(jobEvents(parts, { id, after: query.after ?? -1, signal, view }), EVENT_STREAM);
      },
    }),
  ];
}
