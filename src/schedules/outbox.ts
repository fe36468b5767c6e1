import type { Tx } from "../audit/run-changes.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import type { Db } from "../store/store.ts";
import { SCHEDULES_TOPIC, type Schedule, urlsOf } from "./schedule.ts";

/** What a schedule's URLs are told. A job's result and files are read when they are posted. */
export type News =
  | { readonly event: "job.ended"; readonly jobId: string }
  | { readonly event: "schedule.skipped" | "schedule.paused"; readonly reason: string; readonly message: string };

/** Belongs in the change that the news is of, so that a crash can neither lose it nor queue it twice. */
export async function queueNews(tx: Tx, schedule: Schedule, news: News, now: number): Promise<void> {
  const latest = tx.db.selectFrom("deliveries").select("number").where("schedule_id", "=", schedule.id);
  for (const place of urlsOf(schedule).keys()) {
    const last = await latest.orderBy("number", "desc").limit(1).executeTakeFirst();
    const row = {
      id: drawRandom(12).toString("hex"),
      number: (last?.number ?? 0) + 1,
      schedule_id: schedule.id,
      place,
      news: JSON.stringify(news),
      created_at: Math.round(now),
      due_at: 0,
      tries: 0,
      trouble: null,
      process_id: null,
    };
    await tx.db.insertInto("deliveries").values(row).execute();
    tx.announce(SCHEDULES_TOPIC);
  }
}

/** For each schedule with deliveries that have not been taken: how many, and why the last try failed. */
export type Backlog = ReadonlyMap<string, { waiting: number; trouble: string | null }>;

export async function readBacklog(db: Db): Promise<Backlog> {
  const rows = await db
    .selectFrom("deliveries")
    .select(({ fn }) => ["schedule_id", fn.countAll().as("waiting"), fn.max("trouble").as("trouble")])
    .groupBy("schedule_id")
    .execute();
  return new Map(
    rows.map((row) => [row.schedule_id, { waiting: Number(row.waiting), trouble: JSON.parse(row.trouble ?? "null") }]),
  );
}
