import { z } from "zod";
import type { Ground } from "../../../audit/ground.ts";
import { type ErrorCode, PropylonError } from "../../../contracts/errors.ts";
import { Refusal, type RefusalStatus } from "../../../contracts/refusal.ts";
import { isOpen, JOB_STATES, type JobReport } from "../../../jobs/job.ts";
import type { Jobs } from "../../../jobs/jobs.ts";
import type { Approvals } from "../../../writes/approvals.ts";
import { type Route, route } from "../route.ts";
import { jobEvents } from "./jobs/events.ts";
import { requestOf, startBody } from "./jobs/start.ts";
import { itemOf, jobItem, jobView, viewOf } from "./jobs/views.ts";

const CODES: Partial<Record<RefusalStatus, ErrorCode>> = { limit_reached: "limit_reached", unavailable: "unavailable" };

const name = z.string().regex(/^[\x20-\x7e]+$/, "must be a name from the settings");

export function jobsRoutes(parts: Ground & { jobs: Jobs; approvals: Pick<Approvals, "list"> }): Route[] {
  const { settings, jobs, approvals } = parts;

  async function find(id: string): Promise<JobReport> {
    const job = await jobs.get(id);
    if (!job) throw new PropylonError("not_found", "There is no job with that id. `propylon jobs list` shows them.");
    return job;
  }

  async function show(job: JobReport) {
    const held = isOpen(job) ? await approvals.list({ jobId: job.id, states: ["pending"] }) : [];
    return viewOf(job, await jobs.taskOf(job.id), held);
  }

  return [
    route({
      method: "GET",
      path: "/jobs",
      summary: "List jobs, newest first",
      role: "auditor",
      query: z.strictObject({
        state: z.enum(JOB_STATES).optional(),
        caller: name.optional(),
        agent: name.optional(),
        before: z.coerce.number().int().min(0).max(2e9).optional().describe("The `next` of the page before."),
        limit: z.coerce.number().int().min(1).max(500).default(50),
      }),
      returns: z.object({ items: z.array(jobItem), next: z.int().nullable() }),
      async handle({ query: { state, limit, ...filter } }) {
        const found = await jobs.list({ ...filter, states: state && [state], limit: limit + 1 });
        const page = found.slice(0, limit);
        return { items: page.map(itemOf), next: found.length > limit ? (page.at(-1)?.number ?? null) : null };
      },
    }),

    route({
      method: "POST",
      path: "/jobs",
      summary: "Start a job in a caller's name",
      role: "admin",
      body: startBody,
      returns: jobView,
      async handle({ body, operator }) {
        const { id } = await jobs
          .accept(requestOf(body, settings.current), { operator: operator.name })
          .catch((error) => {
            throw error instanceof Refusal
              ? new PropylonError(CODES[error.status] ?? "forbidden", error.message)
              : error;
          });
        return show(await find(id));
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
      path: "/jobs/:id/cancel",
      summary: "Stop a job. One that has ended is unchanged",
      role: "approver",
      returns: jobView,
      handle: async ({ param, operator }) => show(await jobs.cancel(await find(param("id")), operator.name)),
    }),

    route({
      method: "GET",
      path: "/jobs/:id/events",
      summary: "Follow a job to its end: an `entry` event for each entry of its trail, and `job` events with its state",
      role: "auditor",
      query: z.strictObject({
        after: z.coerce.number().int().min(-1).max(2e9).default(-1).describe("The last `seq` that you have."),
      }),
      returns: "text/event-stream",
      async handle({ param, query, signal }) {
        const { id } = await find(param("id"));
        return jobEvents(parts, { id, after: query.after, signal, view: async () => show(await find(id)) });
      },
    }),
  ];
}
