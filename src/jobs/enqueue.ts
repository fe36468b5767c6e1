import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import { under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import { type JobTerms, toUsd } from "../core/index.ts";
import { prepared, preparedInsert } from "../store/prepared.ts";
import type { Tables } from "../store/tables.ts";
import type { factsOf } from "./files/inputs.ts";
import { type Job, limitOf, QUEUE_TOPIC } from "./job.ts";
import type { JobParts, JobRequest, Origin } from "./job-service.ts";
import { toJob } from "./rows.ts";

const EXCERPT_CHARS = 200;

/** The database numbers it. Jobs that share a commit would each have to wait for the number of the one before. */
const insertJob = prepared((db, row: Omit<Tables["jobs"], "number">) =>
  db.insertInto("jobs").values({ ...row, number: sql`(select coalesce(max(number), 0) + 1 from jobs)` }),
);
const selectNumber = prepared((db, id: string) => db.selectFrom("jobs").select("number").where("id", "=", id));
const insertTexts = preparedInsert("job_texts");

export const newJobId = (): string => randomBytes(16).toString("hex");

export interface Accepted extends Pick<JobRequest, "agent" | "owner" | "task" | "sessionId"> {
  readonly files: readonly ReturnType<typeof factsOf>[] | undefined;
  readonly origin: Origin;
  readonly terms: JobTerms;
  readonly joinKey: string | null;
  readonly now: number;
  /** It stays in the queue, with its clock stopped, until the requests that it takes over have been dealt with. */
  readonly waits?: boolean;
}

/** Puts a job in the queue, and on the record. */
export async function enqueue(
  { store, settings }: Pick<JobParts, "store" | "settings">,
  tx: Tx,
  { agent, owner, task, sessionId, files, origin, terms, joinKey, now, waits }: Accepted,
): Promise<Job> {
  const row: Omit<Tables["jobs"], "number"> = {
    id: terms.id,
    state: "pending",
    agent,
    caller: owner.caller,
    actor: owner.actor,
    operator: origin.operator ?? null,
    session: sessionId === undefined ? null : JSON.stringify(sessionId),
    join_key: joinKey,
    terms: JSON.stringify(terms),
    // In code points, as hermes-mcp counts them.
    task_chars: task.length - (task.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0),
    traceparent: origin.traceparent ?? null,
    process_id: store.processId,
    run_id: null,
    ending: null,
    cost: null,
    steps: null,
    cleared: 0,
    created_at: now,
    started_at: null,
    finished_at: null,
    waited_ms: 0,
    waiting_since: waits ? now : null,
    resumed_by: null,
    received_at: null,
    schedule_id: terms.trigger?.schedule ?? null,
  };
  // The task goes to the model, which sees none of our secrets.
  const told = settings.redact(task);
  const excerpt = JSON.stringify(told.slice(0, EXCERPT_CHARS).toWellFormed());
  await insertJob(tx.db, row);
  const [inserted] = (await selectNumber(tx.db, row.id)).rows;
  const job = toJob({ ...row, number: inserted?.number ?? 0 });
  const blank = { kept_since: null, result: null, said: null, transcript: null, files: null };
  await insertTexts(tx.db, [{ job_id: row.id, excerpt, task: JSON.stringify(told), ...blank }]);
  tx.record({
    event: "job.accepted",
    ...under({ owner, job: terms }),
    operator: origin.operator,
    agent,
    schedule: terms.trigger?.schedule,
    resumes: terms.resumes?.[0],
    max_duration_s: limitOf(job) / 1000,
    max_cost_usd: terms.maxCost === null ? undefined : toUsd(terms.maxCost),
    max_steps: terms.maxSteps ?? undefined,
    content: { task, session_id: sessionId, memory_namespaces: terms.memory, tools_allowed: terms.narrowedTo, files },
  });
  tx.announce(QUEUE_TOPIC);
  return job;
}
