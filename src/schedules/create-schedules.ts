import type { Tx } from "../audit/run-changes.ts";
import { type Operator, PropylonError, Refusal, type Service } from "../core/index.ts";
import type { Job } from "../jobs/job.ts";
import { called, deleteSchedule, pauseSchedule, resumeSchedule } from "./changes.ts";
import { deliverToUrls } from "./deliver.ts";
import { keepTime } from "./keep-time.ts";
import { meantBy, readSchedule, readSchedules } from "./rows.ts";
import { isFromSettings, type Schedule } from "./schedule.ts";
import { type ScheduleParts, startJob } from "./tick.ts";

/** Schedules as operators see them. Each of these throws a `PropylonError`. */
export interface Schedules {
  list(): Promise<Schedule[]>;
  /** By its id, its name, or the start of its id. */
  find(word: string): Promise<Schedule>;
  /** Starts one job now, also of a paused schedule. Its next tick stays as it is. */
  run(schedule: Schedule, by: Operator): Promise<Job>;
  pause(schedule: Schedule, by: Operator): Promise<void>;
  resume(schedule: Schedule, by: Operator): Promise<void>;
  delete(schedule: Schedule, by: Operator): Promise<void>;
}

const notFound = () =>
  new PropylonError("not_found", "There is no schedule with that name or id. `propylon schedules list` shows them.");

const causeOf = ({ name }: Operator) => ({ reason: "operator", operator: name }) as const;

export function createSchedules(parts: ScheduleParts): Schedules & Service & { drain(): Promise<void> } {
  const { store, log, clock } = parts;
  const [timer, deliveries] = [keepTime(parts), deliverToUrls(parts)];

  async function list(): Promise<Schedule[]> {
    // So that an operator who has just reloaded sees the outcome. With an unwritable log, what is stored will do.
    await timer.follow().catch(() => {});
    return readSchedules(store.read);
  }

  const change = ({ id }: Schedule, apply: (tx: Tx, latest: Schedule) => Promise<void>) =>
    log.commit(async (tx) => {
      const latest = await readSchedule(tx.db, id);
      if (!latest) throw notFound();
      await apply(tx, latest);
    });

  return {
    list,

    async find(word) {
      const found = meantBy(word, await list());
      if (!found[0]) throw notFound();
      if (found.length === 1) return found[0];
      const ids = found.map(({ id, owner }) => `${id} (${owner.caller}${owner.actor && ` for ${owner.actor}`})`);
      throw new PropylonError(
        "invalid",
        `More than one schedule fits. Nothing was done. Give an id: ${ids.join(", ")}.`,
      );
    },

    run: (schedule, by) =>
      startJob(parts, schedule, { operator: by.name }).catch((error) => {
        if (!(error instanceof Refusal)) throw error;
        const code = error.status === "unavailable" ? "unavailable" : "conflict";
        throw new PropylonError(code, `${called(schedule)} was not run. ${error.message}`);
      }),

    pause: (schedule, by) =>
      change(schedule, (tx, latest) =>
        pauseSchedule(tx, latest, { ...causeOf(by), why: `, by ${by.name}.` }, clock.now()),
      ),

    resume: (schedule, by) => change(schedule, (tx, latest) => resumeSchedule(tx, latest, causeOf(by), clock.now())),

    async delete(schedule, by) {
      if (isFromSettings(schedule)) {
        const words = `${called(schedule)} is in the settings, and was left as it is. Take it out of \`schedules\` there and reload, or pause it.`;
        throw new PropylonError("conflict", words);
      }
      await change(schedule, (tx, latest) => deleteSchedule(tx, latest, causeOf(by), clock.now()));
    },

    async start() {
      await Promise.all([timer.start(), deliveries.start()]);
    },

    /** A job that was queued now would use up its time while the gateway is down. Its tick runs late instead. */
    drain: timer.stop,

    async stop() {
      await Promise.all([timer.stop(), deliveries.stop()]);
    },
  };
}
