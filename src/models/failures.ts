import { readContent } from "../audit/content.ts";
import { isJsonObject, objectOf, parseObject, textOf } from "../lib/json/index.ts";
import type { Db } from "../store/store.ts";
import { complaintOf } from "./complaints.ts";

const LATEST = 5;

/** A failed attempt, for an operator. `said` is the backend's own words, which can name the operator's account. */
export interface BackendFailure {
  readonly why: string;
  readonly said: string | null;
}

/** Of the `model.called` entry with this number. Undefined unless its backend failed, and its content is still kept. */
export async function readFailure(db: Db, seq: number): Promise<BackendFailure | undefined> {
  const { error } = parseObject((await readContent(db, seq))?.body ?? "") ?? {};
  const { message, said } = objectOf(error);
  if (!message) return undefined;
  return {
    why: textOf(message),
    said: isJsonObject(said) ? complaintOf(400, said, {}, 0).message : textOf(said) || null,
  };
}

/** A job's latest failed attempts, with those that are alike counted as one. */
export async function failuresOf(db: Db, jobId: string) {
  const rows = await db
    .selectFrom("audit_entries")
    .select(["seq", "leaf"])
    .where("job_id", "=", jobId)
    .where("event", "=", "model.called")
    .where("leaf", "not like", '%"outcome":"ok"%')
    .orderBy("seq", "desc")
    .limit(LATEST)
    .execute();
  const found = new Map<string, BackendFailure & { readonly backend: string }>();
  for (const { seq, leaf } of rows.reverse()) {
    const failure = await readFailure(db, seq);
    const backend = textOf(parseObject(leaf)?.backend);
    if (failure) found.set(`${backend} ${failure.why}`, { backend, ...failure });
  }
  return [...found.values()];
}
