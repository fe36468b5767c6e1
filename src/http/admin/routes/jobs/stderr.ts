import { readContent } from "../../../../audit/content.ts";
import { parseObject, textOf } from "../../../../lib/json/index.ts";
import type { Db } from "../../../../store/store.ts";

/** The end of a failed job's stderr, from the entry of its end. Null if it wrote none, or that has expired. */
export async function stderrOf(db: Db, jobId: string): Promise<string | null> {
  const ends = db
    .selectFrom("audit_entries")
    .select("seq")
    .where("job_id", "=", jobId)
    .where("event", "=", "job.ended");
  const end = await ends.executeTakeFirst();
  const content = end && (await readContent(db, end.seq));
  return textOf(parseObject(content?.body ?? "")?.stderr) || null;
}
