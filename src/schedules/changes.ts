// Each change of a schedule, with its entry. All of them belong in a commit.
import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { Owner } from "../core/index.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import { revokeForSchedule } from "../writes/allowances/revoke.ts";
import { queueNews } from "./outbox.ts";
import { readSchedules, toSchedule, updateSchedule } from "./rows.ts";
import { chatsOf, type Plan, plannedFrom, revisionOf, SCHEDULES_TOPIC, type Schedule } from "./schedule.ts";

/** Who changed it, or what did. */
export type Cause = { readonly reason: string; readonly operator?: string };

/** No entry names a job: a write can be sent after its job's end, when that job's trail is sealed. */
export const about = (schedule: Schedule) => ({ ...under(schedule), schedule: schedule.id });

export const called = ({ name }: Pick<Plan, "name">) => `The schedule ${JSON.stringify(name)}`;

/** Its first tick is the first after `from`. */
export async function addSchedule(
  tx: Tx,
  owner: Owner,
  plan: Plan,
  from: number,
  made?: { writeId: string; jobId: string },
): Promise<Schedule> {
  const row = {
    id: drawRandom(6).toString("hex"),
    caller: owner.caller,
    actor: owner.actor,
    plan: JSON.stringify(plan),
    revision: revisionOf(plan),
    write_id: made?.writeId ?? null,
    job_id: made?.jobId ?? null,
    created_at: Math.round(from),
    ...plannedFrom(plan, from),
    pause: null,
    skip: null,
    failures: 0,
    counted_to: 0,
  };
  await tx.db.insertInto("schedules").values(row).execute();
  const schedule = toSchedule(row);
  tx.record({ event: "schedule.created", ...about(schedule), approval_id: made?.writeId, content: contentOf(plan) });
  tx.announce(SCHEDULES_TOPIC);
  return schedule;
}

/** It keeps its jobs and its pause. Its allowances end if its task is another. */
export async function replacePlan(tx: Tx, old: Schedule, plan: Plan, now: number): Promise<void> {
  const revision = revisionOf(plan);
  const isRetimed = plan.cron !== old.cron || plan.timezone !== old.timezone;
  await updateSchedule(tx, old.id, { plan: JSON.stringify(plan), revision, ...(isRetimed && plannedFrom(plan, now)) });
  tx.record({ event: "schedule.changed", ...about(old), content: contentOf(plan) });
  if (revision !== old.revision) await revokeForSchedule(tx, old.id, old.owner, now);
}

const contentOf = ({ name, task, cron, timezone, hosts, deliver }: Plan) => ({
  name,
  task,
  cron,
  timezone,
  hosts,
  deliver,
});

/** `why` ends the sentence that its owner is told. With `quiet`, its owner knows already, and no chat is told. */
export async function pauseSchedule(
  tx: Tx,
  schedule: Schedule,
  how: Cause & { reason: NonNullable<Schedule["pause"]>["reason"]; why: string; quiet?: boolean },
  now: number,
): Promise<void> {
  if (schedule.pause) return;
  const { reason, operator, why, quiet } = how;
  const message = `${called(schedule)} is paused${why}`;
  await updateSchedule(tx, schedule.id, { pause: JSON.stringify({ reason, message, at: now }) });
  const deliver = quiet ? [] : chatsOf(schedule);
  const content = { name: schedule.name, message };
  tx.record({ event: "schedule.paused", ...about(schedule), operator, reason, deliver, content });
  if (reason === "failures") await queueNews(tx, schedule, { event: "schedule.paused", reason, message }, now);
}

/** The ticks of its pause are not made up for, but for the only tick of one that runs once. */
export async function resumeSchedule(tx: Tx, schedule: Schedule, cause: Cause, now: number): Promise<void> {
  if (!schedule.pause) return;
  await updateSchedule(tx, schedule.id, {
    pause: null,
    failures: 0,
    ...(!schedule.once && plannedFrom(schedule, now)),
  });
  tx.record({ event: "schedule.resumed", ...about(schedule), ...cause });
}

/** A job that it has started goes on. */
export async function deleteSchedule(tx: Tx, schedule: Schedule, cause: Cause, now: number): Promise<void> {
  const { id, owner, name } = schedule;
  await tx.db.deleteFrom("schedules").where("id", "=", id).execute();
  await tx.db.deleteFrom("deliveries").where("schedule_id", "=", id).execute();
  tx.record({ event: "schedule.deleted", ...about(schedule), ...cause, content: { name } });
  await revokeForSchedule(tx, id, owner, now);
  tx.announce(SCHEDULES_TOPIC);
}

export const RESTORED = {
  reason: "restore",
  why: ", since the gateway was restored from a backup. An operator can resume it.",
} as const;

/** A backup cannot know which have ticked, or been paused or deleted, since it was made. */
export async function afterRestore(tx: Tx, now: number): Promise<void> {
  for (const schedule of await readSchedules(tx.db)) await pauseSchedule(tx, schedule, RESTORED, now);
}
