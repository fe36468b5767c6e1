import { z } from "zod";
import type { Context } from "../../../context.ts";
import type { Role } from "../../../core/index.ts";
import type { Jobs } from "../../../jobs/job-service.ts";
import { localTime } from "../../../lib/cron/zone.ts";
import { rfc3339 } from "../../../lib/text/time.ts";
import { whenInWords } from "../../../schedules/ask-for.ts";
import type { Schedules } from "../../../schedules/create-schedules.ts";
import { type Backlog, readBacklog } from "../../../schedules/outbox.ts";
import { type Note, PAUSE_REASONS, type Schedule, STATES, stateOf } from "../../../schedules/schedule.ts";
import { type Route, route, time } from "../route.ts";
import { countWrites } from "./jobs/count-writes.ts";
import { itemOf, jobItem } from "./jobs/views.ts";

const note = z.object({ reason: z.string(), message: z.string(), at: time });

const scheduleView = z.object({
  id: z.string(),
  name: z.string(),
  state: z.enum(STATES).describe("`ended`: it ran once, and goes when its result is delivered."),
  caller: z.string(),
  actor: z.string().nullable(),
  agent: z.string(),
  task: z.string(),
  cron: z.string(),
  timezone: z.string(),
  when: z.string().describe("Both of those, in words."),
  next_run_at: time.nullable().describe("Null unless it is active."),
  next_run: z.string().nullable().describe("The same in words, in its time zone."),
  max_cost_usd: z.number().nullable().describe("For each job, by today's settings. Null once its caller is gone."),
  job_tools: z.array(z.string()),
  tools_allowed: z.array(z.string()).nullable(),
  hosts: z.array(z.string()).describe("Reached without asking, beside its caller's."),
  deliver: z.array(z.string()).describe("`telegram`, or a URL. Of one from the settings, only the origin."),
  approval_id: z.string().nullable().describe("The request that made it. Null for one from the settings."),
  created_at: time,
  pause: note.extend({ reason: z.enum(PAUSE_REASONS) }).nullable(),
  skip: note.nullable().describe("Set while its latest tick is one that started no job."),
  failures: z.int().describe("Failed ticks in a row."),
  undelivered: z
    .object({ waiting: z.int(), trouble: z.string().nullable() })
    .nullable()
    .describe("What its URLs have not taken yet, and why."),
  last_job: jobItem.nullable().describe("`GET /jobs?schedule=` lists them all."),
});

export type ScheduleView = z.output<typeof scheduleView>;

const noteView = <Reason extends string>(found: Note<Reason> | null) => found && { ...found, at: rfc3339(found.at) };

export function schedulesRoutes(parts: Context & { schedules: Schedules; jobs: Jobs }): Route[] {
  const { settings, store, schedules, jobs } = parts;

  async function show(schedule: Schedule, backlog?: Backlog): Promise<ScheduleView> {
    const { id, name, owner, agent, task, cron, timezone, maxUsd = Infinity, toolsAllowed, failures } = schedule;
    const state = stateOf(schedule);
    const nextAt = state === "active" ? schedule.nextAt : null;
    const caller = settings.current.callers.get(owner.caller);
    const undelivered = (backlog ?? (await readBacklog(store.read))).get(id) ?? null;
    const [job] = await jobs.list({ schedule: id, limit: 1 });
    return {
      id,
      name,
      state,
      caller: owner.caller,
      actor: owner.actor || null,
      agent,
      task,
      cron,
      timezone,
      when: whenInWords(schedule),
      next_run_at: rfc3339(nextAt),
      next_run: nextAt === null ? null : localTime(timezone, nextAt),
      max_cost_usd: caller ? Math.min(maxUsd, caller.limits.job_usd) : null,
      job_tools: [...(schedule.ceiling?.tools ?? caller?.job_tools ?? [])],
      tools_allowed: toolsAllowed ? [...toolsAllowed] : null,
      hosts: [...schedule.hosts],
      deliver: schedule.deliver.map((to) => (typeof to === "string" ? to : settings.redact(to.url))),
      approval_id: schedule.writeId,
      created_at: rfc3339(schedule.createdAt),
      pause: noteView(schedule.pause),
      skip: noteView(schedule.skip),
      failures,
      undelivered,
      last_job: job ? itemOf(job, (await countWrites(store.read, [job.id]))(job.id)) : null,
    };
  }

  const action = (verb: "run" | "pause" | "resume", role: Role, summary: string) =>
    route({
      method: "POST",
      path: `/schedules/:id/${verb}`,
      summary,
      role,
      returns: scheduleView,
      async handle({ param, operator }) {
        const schedule = await schedules.find(param("id"));
        await schedules[verb](schedule, operator);
        return show(await schedules.find(schedule.id));
      },
    });

  return [
    route({
      method: "GET",
      path: "/schedules",
      summary: "List the schedules, oldest first",
      role: "auditor",
      returns: z.object({ items: z.array(scheduleView) }),
      async handle() {
        const [all, backlog] = [await schedules.list(), await readBacklog(store.read)];
        return { items: await Promise.all(all.map((schedule) => show(schedule, backlog))) };
      },
    }),
    route({
      method: "GET",
      path: "/schedules/:id",
      summary: "Show one schedule. Here and below, its name will do for its id",
      role: "auditor",
      returns: scheduleView,
      handle: async ({ param }) => show(await schedules.find(param("id"))),
    }),
    action("run", "admin", "Start one job now, unless its last is still open. It is then `last_job`"),
    action("pause", "approver", "Stop its ticks. A job that it has started goes on"),
    action("resume", "approver", "Let it tick again, from now"),
    route({
      method: "DELETE",
      path: "/schedules/:id",
      summary: "Delete a schedule that a job made, and end its allowances",
      role: "approver",
      returns: z.object({ id: z.string(), name: z.string(), state: z.literal("deleted") }),
      async handle({ param, operator }) {
        const schedule = await schedules.find(param("id"));
        await schedules.delete(schedule, operator);
        return { id: schedule.id, name: schedule.name, state: "deleted" as const };
      },
    }),
  ];
}
