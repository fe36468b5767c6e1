import type { Settings } from "../config/settings.ts";
import type { Service } from "../core/index.ts";
import { DAY_MS } from "../lib/text/time.ts";
import { prepared } from "../store/prepared.ts";
import { repeat } from "../store/repeat-task.ts";
import { countResults, deleteIfSpent, isSpent } from "./count-results.ts";
import { followSettings, isKnownHere } from "./follow-settings.ts";
import { readSchedule, updateSchedule } from "./rows.ts";
import { plannedFrom, SCHEDULES_TOPIC, type Schedule } from "./schedule.ts";
import { type ScheduleParts, tick } from "./tick.ts";

/** How long a tick waits for an agent that is down, or for room in the queue, and how often it tries meanwhile. */
const PATIENCE_MS = 600_000;
const TRY_AGAIN_MS = 5000;
/** A clock that is set back by less runs no tick twice. By more, it was wrong, and the next tick would be far too late. */
const SET_BACK_MS = DAY_MS / 8;

const selectTimes = prepared((db) =>
  db
    .selectFrom("schedules")
    .select(["id", "next_at", "planned_at", "pause"])
    .select((row) =>
      row
        .selectFrom("jobs")
        .select("finished_at")
        .whereRef("jobs.schedule_id", "=", "schedules.id")
        .whereRef("jobs.number", ">", "schedules.counted_to")
        .orderBy("jobs.number")
        .limit(row.lit(1))
        .as("ended_at"),
    ),
);

/** Every replica runs this. It follows the settings, deals with jobs that have ended, and starts the ticks that are due. */
export function keepTime(parts: ScheduleParts): Service & { follow(): Promise<void> } {
  const { settings, store, log, clock, logger } = parts;
  const waiting = new Map<string, { since: number; triedAt: number }>();
  let followed: Settings | undefined;
  let hasAny = false;

  async function follow(): Promise<void> {
    const { current } = settings;
    if (followed === current) return;
    await log.commit((tx) => followSettings(tx, settings, clock.now()));
    followed = current;
  }

  async function tryTick(schedule: Schedule): Promise<void> {
    const [key, now] = [`${schedule.id} ${schedule.nextAt}`, clock.monotonic()];
    const { since = now, triedAt = -Infinity } = waiting.get(key) ?? {};
    if (now - triedAt < TRY_AGAIN_MS) return;
    waiting.set(key, { since, triedAt: now });
    if (await tick(parts, schedule, now - since < PATIENCE_MS)) waiting.delete(key);
  }

  async function attend(id: string, hasEnded: boolean): Promise<void> {
    // First, so that a schedule which has failed too often does not tick once more.
    if (hasEnded) await log.commit((tx) => countResults(parts, tx, id));
    const schedule = await readSchedule(store.read, id);
    if (!schedule || !isKnownHere(settings, schedule)) return;
    if (schedule.nextAt === null) {
      if (await isSpent(store.read, id)) await log.commit((tx) => deleteIfSpent(parts, tx, schedule));
    } else if (!schedule.once && schedule.plannedAt > clock.now() + SET_BACK_MS) {
      await log.commit((tx) => updateSchedule(tx, id, plannedFrom(schedule, clock.now())));
    } else if (!schedule.pause && schedule.nextAt <= clock.now()) await tryTick(schedule);
  }

  const task = repeat(parts, {
    name: "start the schedules that are due",
    // By looking, and not by one long timer, which a machine's sleep or a change of its clock would make late.
    get everyMs() {
      return hasAny ? 1000 : 30_000;
    },
    topic: SCHEDULES_TOPIC,
    wakeOn: (wake) => [settings.onChange(wake), log.onEntry(({ event }) => hasAny && event === "job.ended" && wake())],
    async run(stopping) {
      await follow();
      const { rows } = await selectTimes(store.read);
      hasAny = rows.length > 0;
      for (const { id, next_at, planned_at, pause, ended_at } of rows) {
        const now = clock.now();
        const isDue = next_at === null || (next_at <= now && !pause) || planned_at > now + SET_BACK_MS;
        if (stopping.aborted || (!isDue && ended_at === null)) continue;
        await attend(id, ended_at !== null).catch((err) =>
          logger.warn({ err, schedule: id }, "A schedule could not be attended to; will try again."),
        );
      }
    },
  });
  return { start: task.start, stop: task.stop, follow };
}
