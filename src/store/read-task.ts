import { prepared } from "./prepared.ts";
import type { Db } from "./store.ts";

const selectTask = prepared((db, id: string) => db.selectFrom("job_texts").select("task").where("job_id", "=", id));

/** A job's task. Null once it has expired. */
export async function readTask(db: Db, id: string): Promise<string | null> {
  const [row] = (await selectTask(db, id)).rows;
  return row ? JSON.parse(row.task) : null;
}
