import { z } from "zod";
import { toUsd } from "../../../../core/index.ts";
import { canResume, isOpen, JOB_STATES, type JobReport, type JobSummary, limitOf } from "../../../../jobs/job.ts";
import { costAgain } from "../../../../jobs/terms.ts";
import { rfc3339 } from "../../../../lib/text/time.ts";
import type { Write } from "../../../../writes/write.ts";
import { scheduleRef, time } from "../../route.ts";

export const jobItem = z.object({
  id: z.string(),
  state: z.enum(JOB_STATES),
  reason: z.string().nullable().describe("Why it failed or was stopped, as a fixed code."),
  agent: z.string(),
  caller: z.string(),
  actor: z.string().nullable(),
  operator: z.string().nullable().describe("The admin who started it in the caller's name."),
  schedule: scheduleRef.nullable().describe("The schedule that started it, which may be deleted by now."),
  session_id: z.string().nullable(),
  resumes: z.string().nullable().describe("The job that it carries on."),
  resumed_by: z.string().nullable().describe("The job that carries it on."),
  task: z.string().nullable().describe("In a list, its first 200 characters. Null once it has expired."),
  steps_taken: z.int(),
  cost_usd: z.number().nullable().describe("Null on an agent without lanes."),
  created_at: time,
  started_at: time.nullable(),
  finished_at: time.nullable(),
  writes: z
    .object({
      pending: z.int().describe("They wait for a person's decision."),
      approved: z.int().describe("They have not been sent yet."),
      dispatching: z.int().describe("They were sent, and have not answered yet."),
      unsettled: z.int().describe("They may or may not have happened, and wait for an operator to say which."),
    })
    .describe("How many of its writes are unfinished. These can change after the job has ended."),
});

export const jobView = jobItem.extend({
  result: z.string().nullable(),
  said: z.string().nullable().describe("What the agent has said so far, while the job runs."),
  files: z
    .array(z.object({ name: z.string(), bytes: z.int(), sha256: z.string() }))
    .nullable()
    .describe("What is new or changed in its workspace. Null until it ends, once expired, and with no sandbox."),
  files_left_out: z.array(z.object({ name: z.string(), why: z.string() })),
  error: z.string().nullable().describe("Why it failed or was stopped, in words."),
  resume: z
    .object({ max_cost_usd: z.number() })
    .nullable()
    .describe("Set while it can be resumed: the money that the new job gets unless another amount is named."),
  stderr: z
    .string()
    .nullable()
    .describe("For a sandboxed job that failed: the end of its agent's stderr, which its caller is not shown."),
  saved_usd: z
    .number()
    .describe("What prompt caching has saved. Below zero while more was written to a cache than read."),
  backend_failures: z
    .array(z.object({ backend: z.string(), why: z.string(), said: z.string().nullable() }))
    .describe("Its latest failed model calls. `said` is the backend's own words, which its caller is not shown."),
  waited_s: z.number().describe("Its waits for a person that are over."),
  waiting_since: time.nullable().describe("The start of one that is not, or in which the job ended."),
  limits: z.object({
    deadline: time.describe("When it ends at the latest, however long it waits for people."),
    max_duration_s: z.number().describe("Not counting those waits."),
    max_cost_usd: z.number().nullable(),
    max_steps: z.int().nullable(),
    job_tools: z.array(z.string()),
    tools_allowed: z.array(z.string()).nullable(),
    memory_namespaces: z.array(z.string()),
  }),
  approvals: z.array(z.object({ id: z.string(), tool: z.string(), deadline: time })).describe("Those it waits for."),
  unfinished_writes: z
    .array(
      z.object({
        id: z.string(),
        tool: z.string(),
        stage: z.enum(["pending", "approved", "dispatching", "unsettled"]),
      }),
    )
    .describe("Those that `writes` counts."),
});

export const startedJob = jobView.extend({
  replayed: z
    .literal(true)
    .optional()
    .describe("Nothing was started: its `request_id` named a job that had ended, or the job had been resumed before."),
  warnings: z.array(z.string()).describe("Where it was given less than the request asked for, in words."),
});

export type JobItem = z.output<typeof jobItem>;
export type JobView = z.output<typeof jobView>;
export type StartedJob = z.output<typeof startedJob>;

/** For the state of a write that is open or needs settling. */
export const stageOf = (state: string) =>
  state === "pending" || state === "approved" || state === "dispatching" ? state : "unsettled";

export function itemOf(job: JobSummary, writes: JobItem["writes"]): JobItem {
  const { schedule, name = "" } = job.terms.trigger ?? {};
  return {
    id: job.id,
    state: job.state,
    reason: isOpen(job) ? null : (job.ending?.reason ?? null),
    agent: job.agent,
    caller: job.owner.caller,
    actor: job.owner.actor || null,
    operator: job.operator,
    schedule: schedule === undefined ? null : { id: schedule, name },
    session_id: job.sessionId,
    resumes: job.terms.resumes?.[0] ?? null,
    resumed_by: job.resumedBy,
    task: job.excerpt,
    steps_taken: job.steps,
    cost_usd: job.cost === null ? null : toUsd(job.cost),
    created_at: rfc3339(job.createdAt),
    started_at: rfc3339(job.startedAt),
    finished_at: rfc3339(job.finishedAt),
    writes,
  };
}

export function viewOf(
  job: JobReport,
  task: string | null,
  { counts, unfinished }: { counts: JobItem["writes"]; unfinished: readonly Write[] },
  fromRecord: Pick<JobView, "saved_usd" | "backend_failures" | "stderr">,
): JobView {
  const { deadline, maxCost, maxSteps, tools, narrowedTo, memory } = job.terms;
  const held = isOpen(job) ? unfinished.filter(({ state }) => state === "pending") : [];
  return {
    ...itemOf(job, counts),
    ...fromRecord,
    task,
    result: job.result,
    said: job.said,
    files: job.files && [...job.files.files],
    files_left_out: [...(job.files?.left_out ?? [])],
    error: isOpen(job) ? null : (job.ending?.detail ?? null),
    resume: canResume(job) && task !== null ? { max_cost_usd: toUsd(costAgain(job)) } : null,
    waited_s: job.waitedMs / 1000,
    waiting_since: rfc3339(job.waitingSince),
    limits: {
      deadline: rfc3339(deadline),
      max_duration_s: limitOf(job) / 1000,
      max_cost_usd: maxCost === null ? null : toUsd(maxCost),
      max_steps: maxSteps,
      job_tools: [...tools],
      tools_allowed: narrowedTo && [...narrowedTo],
      memory_namespaces: [...memory],
    },
    approvals: held.map(({ id, tool, deadline }) => ({ id, tool, deadline: rfc3339(deadline) })),
    unfinished_writes: unfinished.map(({ id, tool, state }) => ({ id, tool, stage: stageOf(state) })),
  };
}
