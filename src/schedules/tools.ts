import { z } from "zod";
import type { Tx } from "../audit/run-changes.ts";
import { answerWith, type Grant, Refusal, type Tool, type ToolSource } from "../core/index.ts";
import { nextTick } from "../lib/cron/cron.ts";
import { localTime } from "../lib/cron/zone.ts";
import type { Db } from "../store/store.ts";
import { type OwnTool, ownTool } from "../tools/own-tool.ts";
import { askedFor, deliveryInWords, factsOf, jobOf, planFor, whenInWords, zoneOf } from "./ask-for.ts";
import { addSchedule, called, deleteSchedule, pauseSchedule, resumeSchedule } from "./changes.ts";
import { objectionTo } from "./check-plan.ts";
import { meantBy, readSchedule, readSchedules } from "./rows.ts";
import { isFromSettings, type Plan, type Schedule, stateOf } from "./schedule.ts";
import type { ScheduleParts } from "./tick.ts";

const FAMILY = { server: "schedules", reach: "job", isLocal: true } as const;
const BY_OWNER = { reason: "owner" } as const;

/** With these a job makes, lists and stops its own owner's schedules. */
export function scheduleTools(parts: ScheduleParts): ToolSource {
  const tools = [create(parts), list(parts), ...changingTools(parts)];
  return { tools: () => tools };
}

function told(schedule: Schedule) {
  const { id, name, cron, timezone, nextAt, pause } = schedule;
  return {
    id,
    name,
    state: stateOf(schedule),
    why_paused: pause?.message,
    when: whenInWords(schedule),
    cron,
    next_run: nextAt === null || pause ? null : localTime(timezone, nextAt),
    max_cost_usd: schedule.maxUsd,
    results_go_to: deliveryInWords(schedule),
  };
}

function create(parts: ScheduleParts): Tool {
  const { settings, store, log, clock } = parts;

  function check(plan: Plan, { owner }: Grant, others: readonly Schedule[]): void {
    const refuse = ({ status, reason, message }: Pick<Refusal, "status" | "reason" | "message">) => {
      throw new Refusal(status, reason, `Nothing was scheduled. ${message}`);
    };
    const objection = objectionTo(parts, owner, plan);
    if (objection) refuse(objection);
    if (others.some(({ name }) => name.toLowerCase() === plan.name.toLowerCase())) {
      const message = `${called(plan)} exists already. Choose another name, or delete that one first.`;
      refuse({ status: "invalid_arguments", reason: "name_taken", message });
    }
    const most = settings.current.limits.schedules;
    if (others.filter((other) => !isFromSettings(other)).length >= most) {
      const message = `The user may have ${most} schedules (limits.schedules), and has no room for another.`;
      refuse({ status: "limit_reached", reason: "schedules", message });
    }
  }

  return ownTool({
    ...FAMILY,
    name: "schedule_create",
    effect: "write",
    alwaysAsks: true,
    honoursKey: true,
    description:
      "Have a task run by the clock, again and again or once. A person approves it first. Each run is a new job, with at most this job's tools and limits.",
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
    input: askedFor,
    async preview(asked, grant) {
      const plan = planFor(asked, grant, settings);
      const { id, resumes = [] } = jobOf(grant);
      // A repeat of the call that made a schedule must get as far as the ledger, which answers it as before.
      const isOwn = ({ jobId, name, cron, task }: Schedule) =>
        [id, ...resumes].includes(jobId ?? "") && name === plan.name && cron === plan.cron && task === plan.task;
      const all = await readSchedules(store.read, grant.owner);
      if (!all.some(isOwn)) check(plan, grant, all);
      return factsOf(plan, grant.owner, nextTick(plan.cron, plan.timezone, clock.now()), settings.current);
    },
    async run(asked, { grant, idempotencyKey: writeId = "" }) {
      const plan = planFor(asked, grant, settings);
      const schedule = await log.commit(async (tx) => {
        const others = await readSchedules(tx.db, grant.owner);
        const made = others.find((other) => other.writeId === writeId);
        if (made) return made;
        check(plan, grant, others);
        // The approver was shown the first tick after the request. Approved past it, a reminder is late, and not a year off.
        const write = await tx.db
          .selectFrom("writes")
          .select("created_at")
          .where("id", "=", writeId)
          .executeTakeFirst();
        const from = (plan.once && write?.created_at) || clock.now();
        return addSchedule(tx, grant.owner, plan, from, { writeId, jobId: jobOf(grant).id });
      });
      return answerWith(told(schedule));
    },
  });
}

function list({ settings, store, clock, jobs }: ScheduleParts): Tool {
  async function withLastRun(schedule: Schedule) {
    const [job] = await jobs.list({ schedule: schedule.id, limit: 1 });
    const last_run = job && {
      at: localTime(schedule.timezone, job.createdAt),
      state: job.state,
      why: job.ending?.detail,
    };
    return { ...told(schedule), task: schedule.task, last_run, skipped: schedule.skip?.message };
  }
  return ownTool({
    ...FAMILY,
    name: "schedule_list",
    effect: "read",
    description: "List the user's schedules, with each one's next and last run. It also tells the date and time.",
    annotations: { readOnlyHint: true, openWorldHint: false },
    input: z.strictObject({}),
    async run(_args, { grant }) {
      const timezone = zoneOf(settings.current, grant);
      const schedules = await Promise.all((await readSchedules(store.read, grant.owner)).map(withLastRun));
      return answerWith({ now: localTime(timezone, clock.now()), timezone, schedules });
    },
  });
}

type Changing = Pick<OwnTool<never>, "name" | "effect" | "alwaysAsks" | "description"> & {
  /** Throws a refusal for a schedule that it cannot change. */
  check?(schedule: Schedule): void;
  change(tx: Tx, schedule: Schedule, grant: Grant): Promise<void>;
};

function changingTools({ settings, store, log, clock }: ScheduleParts): Tool[] {
  function changing({ check, change, ...tool }: Changing): Tool {
    async function find(db: Db, word: string, { owner }: Grant): Promise<Schedule> {
      const [schedule, another] = meantBy(word, await readSchedules(db, owner));
      if (!schedule || another) {
        const words = `The user has ${another ? "several schedules" : "no schedule"} of that name. Nothing was changed. Take an id from schedule_list.`;
        throw new Refusal("invalid_arguments", "unknown_schedule", words);
      }
      check?.(schedule);
      return schedule;
    }
    return ownTool({
      ...FAMILY,
      ...tool,
      annotations: { readOnlyHint: false, openWorldHint: false },
      input: z.strictObject({ schedule: z.string().max(200).describe("Its name or id.") }),
      async preview(asked, grant) {
        const schedule = await find(store.read, asked.schedule, grant);
        const { owner, cron, timezone, once, nextAt, task, pause } = schedule;
        const next = (once && nextAt) || nextTick(cron, timezone, clock.now());
        return {
          ...factsOf(schedule, owner, next, settings.current),
          Task: task,
          ...(pause && { Paused: pause.message }),
        };
      },
      run: (asked, { grant }) =>
        log.commit(async (tx) => {
          const schedule = await find(tx.db, asked.schedule, grant);
          await change(tx, schedule, grant);
          const changed = await readSchedule(tx.db, schedule.id);
          return answerWith(changed ? told(changed) : { id: schedule.id, name: schedule.name, state: "deleted" });
        }),
    });
  }

  return [
    changing({
      name: "schedule_pause",
      effect: "allowed_write",
      description: "Stop one of the user's schedules at once. It is kept, and can be resumed.",
      change(tx, schedule, { job }) {
        // Text that a job has read could have it stop a schedule. Outside a chat, its owner would not hear of that.
        const how = { ...BY_OWNER, why: ", as a job of its owner's asked.", quiet: job?.trigger?.user !== undefined };
        return pauseSchedule(tx, schedule, how, clock.now());
      },
    }),
    changing({
      name: "schedule_resume",
      effect: "write",
      alwaysAsks: true,
      description: "Let a paused schedule run again. A person approves it first.",
      check(schedule) {
        if (!schedule.pause) throw new Refusal("invalid_arguments", "not_paused", `${called(schedule)} is not paused.`);
      },
      change: (tx, schedule) => resumeSchedule(tx, schedule, BY_OWNER, clock.now()),
    }),
    changing({
      name: "schedule_delete",
      effect: "write",
      description: "Delete one of the user's schedules for good. To change one, delete it and create it anew.",
      check(schedule) {
        const words = `${called(schedule)} is in the gateway's settings, so only an operator can remove it. You can pause it.`;
        if (isFromSettings(schedule)) throw new Refusal("denied", "in_settings", words);
      },
      change: (tx, schedule) => deleteSchedule(tx, schedule, BY_OWNER, clock.now()),
    }),
  ];
}
