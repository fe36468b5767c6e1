import type { Tx } from "../audit/run-changes.ts";
import type { Owner } from "../core/index.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { SCHEDULES_TOPIC, type Schedule } from "./schedule.ts";

type Row = Tables["schedules"];

export const toSchedule = (row: Row): Schedule => ({
  ...JSON.parse(row.plan),
  id: row.id,
  owner: { caller: row.caller, actor: row.actor },
  revision: row.revision,
  writeId: row.write_id,
  jobId: row.job_id,
  createdAt: row.created_at,
  nextAt: row.next_at,
  plannedAt: row.planned_at,
  pause: JSON.parse(row.pause ?? "null"),
  skip: JSON.parse(row.skip ?? "null"),
  failures: row.failures,
  countedTo: row.counted_to,
});

/** Oldest first: all of them, or one owner's. */
export async function readSchedules(db: Db, owner?: Owner): Promise<Schedule[]> {
  const all = db.selectFrom("schedules").selectAll().orderBy("created_at").orderBy("id");
  const query = owner ? all.where("caller", "=", owner.caller).where("actor", "=", owner.actor) : all;
  return (await query.execute()).map(toSchedule);
}

export async function readSchedule(db: Db, id: string): Promise<Schedule | undefined> {
  const row = await db.selectFrom("schedules").selectAll().where("id", "=", id).executeTakeFirst();
  return row && toSchedule(row);
}

/** Those that are paused though nobody chose that. */
export async function countStopped(db: Db): Promise<number> {
  const paused = await db.selectFrom("schedules").select("pause").where("pause", "is not", null).execute();
  return paused.filter(({ pause }) => ["failures", "restore"].includes(JSON.parse(pause ?? "{}").reason)).length;
}

export async function updateSchedule(tx: Tx, id: string, changes: Partial<Row>): Promise<void> {
  await tx.db.updateTable("schedules").set(changes).where("id", "=", id).execute();
  tx.announce(SCHEDULES_TOPIC);
}

/** The schedules that a word means: the one with that id, or else those of that name, or else those whose id starts so. */
export function meantBy(word: string, schedules: readonly Schedule[]): Schedule[] {
  const tests: ((schedule: Schedule) => boolean)[] = [
    ({ id }) => id === word,
    ({ name }) => name === word,
    ({ name }) => name.toLowerCase() === word.toLowerCase(),
    ({ id }) => word.length >= 6 && id.startsWith(word),
  ];
  return tests.map((test) => schedules.filter(test)).find((found) => found.length > 0) ?? [];
}
