import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { Refusal } from "../core/index.ts";
import type { Job } from "../jobs/job.ts";
import type { Jobs, Origin } from "../jobs/job-service.ts";
import { openJobOfSchedule } from "../jobs/rows.ts";
import { localTime } from "../lib/cron/zone.ts";
import { about, called } from "./changes.ts";
import { type Checkers, objectionTo } from "./check-plan.ts";
import { countFailure } from "./count-results.ts";
import { queueNews } from "./outbox.ts";
import { readSchedule, updateSchedule } from "./rows.ts";
import { chatsOf, plannedFrom, type Schedule } from "./schedule.ts";

export type ScheduleParts = Context & Checkers & { readonly jobs: Jobs };

/** Another replica has taken this tick, or the schedule has changed since it was read. */
const taken = () => new Refusal("unavailable", "changed", "The schedule has just changed. Try again.");

/** Neither is a fault of the schedule's. */
const NO_FAILURE = ["still_running", "frozen"];

/** Queues a job of the schedule's, unless one is open. `check` runs in the same commit. Throws a `Refusal`. */
export async function startJob(
  parts: ScheduleParts,
  schedule: Schedule,
  origin: Pick<Origin, "operator">,
  check: (tx: Tx, latest: Schedule) => Promise<void> = async () => {},
): Promise<Job> {
  const { id, name, revision, owner, agent, task, timezone, hosts, ceiling } = schedule;
  const objection = objectionTo(parts, owner, schedule);
  if (objection) throw objection;
  const request = { agent, owner, task, maxUsd: schedule.maxUsd, tools: schedule.toolsAllowed };
  const trigger = { schedule: id, name, revision, timezone, hosts, deliver: chatsOf(schedule) };
  async function onAccepted(tx: Tx, job: Job): Promise<void> {
    const latest = await readSchedule(tx.db, id);
    if (latest?.revision !== revision) throw taken();
    await check(tx, latest);
    const open = await openJobOfSchedule(tx.db, id, job.id);
    if (open) throw new Refusal("denied", "still_running", `Its last job, ${open.slice(0, 8)}, has not ended yet.`);
    await updateSchedule(tx, id, { skip: null });
  }
  return parts.jobs.accept(request, { ...origin, trigger, ceiling, onAccepted });
}

/**
 * Uses up a tick that is due, in the very commit that queues its job or records why there is none. So it happens once,
 * whichever replicas try and whenever one dies. While `isPatient`, a hindrance that may pass leaves it due, and gives false.
 */
export async function tick(parts: ScheduleParts, schedule: Schedule, isPatient: boolean): Promise<boolean> {
  const { log, clock } = parts;
  const isStillDue = (latest: Schedule) => latest.nextAt === schedule.nextAt && !latest.pause;
  const moveOn = (tx: Tx, latest: Schedule) =>
    updateSchedule(tx, latest.id, latest.once ? { next_at: null } : plannedFrom(latest, clock.now()));
  try {
    await startJob(parts, schedule, {}, async (tx, latest) => {
      if (!isStillDue(latest)) throw taken();
      await moveOn(tx, latest);
    });
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    if (refusal.reason === "changed") return true;
    if (isPatient && refusal.status !== "denied") return false;
    await log.commit(async (tx) => {
      const latest = await readSchedule(tx.db, schedule.id);
      if (!latest || !isStillDue(latest)) return;
      await moveOn(tx, latest);
      await recordSkip(parts, tx, latest, refusal);
    });
  }
  return true;
}

async function recordSkip(parts: ScheduleParts, tx: Tx, schedule: Schedule, refusal: Refusal): Promise<void> {
  const { id, name, timezone, nextAt, skip } = schedule;
  const { reason } = refusal;
  const now = parts.clock.now();
  const why = parts.settings.redact(refusal.message);
  const message = `${called(schedule)} did not run on ${localTime(timezone, nextAt ?? now)}. ${why}`;
  await updateSchedule(tx, id, { skip: JSON.stringify({ reason, message, at: now }) });
  // A job that waits all night for a person must not have its owner told so at each tick.
  const isNews = skip?.reason !== reason;
  const deliver = isNews ? chatsOf(schedule) : [];
  tx.record({ event: "schedule.skipped", ...about(schedule), reason, deliver, content: { name, message } });
  if (isNews) await queueNews(tx, schedule, { event: "schedule.skipped", reason, message }, now);
  if (!NO_FAILURE.includes(reason)) await countFailure(parts, tx, schedule, why);
}
