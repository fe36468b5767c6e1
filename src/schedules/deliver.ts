import { messageOf, type Service } from "../core/index.ts";
import { backOff } from "../lib/async/index.ts";
import { DAY_MS } from "../lib/text/time.ts";
import { mayReach } from "../sandbox/addresses.ts";
import { prepared } from "../store/prepared.ts";
import { repeat } from "../store/repeat-task.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { FREEZE_TOPIC, readFreeze } from "../writes/freeze.ts";
import { about } from "./changes.ts";
import { targetOf } from "./check-plan.ts";
import { bodyOf } from "./delivery-body.ts";
import { isKnownHere } from "./follow-settings.ts";
import type { News } from "./outbox.ts";
import { post, type Receiver } from "./post.ts";
import { readSchedule } from "./rows.ts";
import { isFromSettings, SCHEDULES_TOPIC, type Schedule, urlsOf } from "./schedule.ts";
import type { ScheduleParts } from "./tick.ts";

type Delivery = Tables["deliveries"];

const MAX_PAUSE_MS = 300_000;
/** Past this, one that is still refused is dropped, so that it cannot hold up its URL's later ones for good. */
const GIVE_UP_AFTER_MS = DAY_MS;

/** The oldest for each URL of each schedule. */
const selectFirsts = prepared((db) =>
  db
    .selectFrom("deliveries")
    .selectAll()
    .where(({ refTuple, selectFrom, eb }) =>
      eb(
        refTuple("schedule_id", "number"),
        "in",
        selectFrom("deliveries")
          .select(({ fn }) => ["schedule_id", fn.min("number").as("number")])
          .groupBy(["schedule_id", "place"])
          .$asTuple("schedule_id", "number"),
      ),
    ),
);

/** Posts what the outbox holds, at least once. Each URL gets its own in order, and waits for no other. */
export function deliverToUrls(parts: ScheduleParts): Service {
  const { settings, store, log, clock, logger } = parts;
  const posting = new Map<string, Promise<void>>();
  let hasAny = false;

  /** An operator who corrects a URL in the settings has what is waiting go to the new one. */
  function receiverOf(schedule: Schedule, place: number): Receiver | undefined {
    const written = isFromSettings(schedule) ? settings.current.schedules.get(schedule.name) : undefined;
    if (written) return urlsOf(written)[place];
    const to = urlsOf(schedule)[place];
    return to && { ...to, guard: (address) => mayReach(settings.current, address, targetOf(to.url).port, false) };
  }

  async function attempt(delivery: Delivery, stopping: AbortSignal): Promise<void> {
    const { id, tries, process_id, created_at } = delivery;
    const schedule = await readSchedule(store.read, delivery.schedule_id);
    if (!schedule || !isKnownHere(settings, schedule)) return;
    const row = (db: Db) => db.updateTable("deliveries").where("id", "=", id);
    const claimed = await log.commit(async ({ db }) => {
      const unchanged = row(db)
        .where("tries", "=", tries)
        .where("process_id", process_id ? "=" : "is", process_id);
      const { numUpdatedRows } = await unchanged.set({ process_id: store.processId }).executeTakeFirst();
      return numUpdatedRows > 0n;
    });
    if (!claimed) return;

    const news: News = JSON.parse(delivery.news);
    const receiver = receiverOf(schedule, delivery.place);
    const trouble = receiver
      ? await bodyOf(parts, schedule, news, created_at)
          .then((body) => post(clock, receiver, id, body, stopping))
          .catch((error) => `${new URL(receiver.url).origin} did not take it: ${settings.redact(messageOf(error))}.`)
      : "Its URL was taken out of the settings.";
    // The next process finds it claimed by one that is gone.
    if (trouble && stopping.aborted) return;

    await log.commit(async (tx) => {
      const now = Math.round(clock.now());
      tx.announce(SCHEDULES_TOPIC);
      if (trouble && receiver && now - created_at < GIVE_UP_AFTER_MS) {
        const again = { due_at: now + backOff(tries + 1, 1000, MAX_PAUSE_MS), tries: tries + 1, process_id: null };
        await row(tx.db)
          .set({ ...again, trouble: JSON.stringify(trouble) })
          .execute();
        return;
      }
      await tx.db.deleteFrom("deliveries").where("id", "=", id).execute();
      tx.record({
        event: "schedule.delivered",
        ...about(schedule),
        of: news.event === "job.ended" ? news.jobId : news.event,
        outcome: trouble ? "dropped" : "ok",
        tries: tries + 1,
        content: { to: receiver && new URL(receiver.url).origin, error: trouble ?? undefined },
      });
    });
  }

  async function isFree({ id, due_at, process_id }: Delivery): Promise<boolean> {
    const aheadMs = due_at - clock.now();
    // One that is due later than any pause could make it was timed by a clock that has been set back since.
    if (posting.has(id) || (aheadMs > 0 && aheadMs <= MAX_PAUSE_MS)) return false;
    return process_id === null || process_id === store.processId || store.isGone(process_id);
  }

  const task = repeat(parts, {
    name: "deliver the results of schedules",
    get everyMs() {
      return hasAny ? 1000 : 30_000;
    },
    topic: SCHEDULES_TOPIC,
    wakeOn: (wake) => [store.subscribe(FREEZE_TOPIC, wake)],
    async run(stopping) {
      const { rows } = await selectFirsts(store.read);
      hasAny = rows.length > 0;
      if (!hasAny || (await readFreeze(store.read))) return;
      for (const delivery of rows) {
        if (!(await isFree(delivery)) || stopping.aborted) continue;
        const done = attempt(delivery, stopping)
          .catch((err) => logger.warn({ err, schedule: delivery.schedule_id }, "A delivery failed; will try again."))
          .finally(() => posting.delete(delivery.id));
        posting.set(delivery.id, done);
      }
    },
  });

  return {
    start: task.start,
    async stop() {
      await task.stop();
      await Promise.all(posting.values());
    },
  };
}
