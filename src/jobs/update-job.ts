import { preparedUpdate } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { JobsTables } from "../store/tables/jobs.ts";

const update = preparedUpdate("jobs");

export async function updateJob(db: Db, id: string, changes: Partial<JobsTables["jobs"]>): Promise<void> {
  await update(db, changes, { id });
}
