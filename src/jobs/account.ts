import type { Entry } from "../audit/entry.ts";
import type { Db } from "../store/store.ts";
import { isMetered, type Job, type JobEnding } from "./job.ts";

const STEPS = /^(approval\.(requested|decided)|tool\.(called|dispatched)|write\.unknown)$/;

/** What a job that failed had done by then, from the record and not from the agent's own account. */
export async function accountOf(
  db: Db,
  job: Job,
  { reason, detail }: Extract<JobEnding, { state: "failed" }>,
  output: string,
): Promise<string> {
  if (job.state === "pending") return `${detail} It was still in the queue.`;
  const calls = isMetered(job) ? ` ${await callsOf(db, job.id, reason === "time_limit")}` : "";
  return `${detail}${calls}${output.trim() && `\n\nThe agent had said:\n${output}`}`;
}

async function callsOf(db: Db, jobId: string, ranOutOfTime: boolean): Promise<string> {
  const trail = await db
    .selectFrom("audit_entries")
    .select("leaf")
    .where("job_id", "=", jobId)
    .orderBy("seq")
    .execute();
  // A write has an entry for each step that it takes. The last tells how it stands.
  const latest = new Map<string | number, Entry>();
  for (const { leaf } of trail) {
    const entry: Entry = JSON.parse(leaf);
    if (STEPS.test(entry.event)) latest.set(entry.approval_id ?? entry.seq, entry);
  }
  const calls = [...latest.values()];
  const answered = tally(calls.filter(({ outcome = "" }) => ["ok", "error", "released"].includes(outcome)));
  const unanswered = tally(calls.filter(({ event, outcome }) => event === "tool.dispatched" || outcome === "unknown"));
  const undecided = tally(calls.filter(({ event }) => event === "approval.requested"));
  const sentences = [
    (answered || !unanswered) && `So far it had called ${answered || "no tool"}.`,
    unanswered && `It had sent ${unanswered} and had no answer yet: that may have taken effect.`,
    undecided &&
      `It had asked for ${undecided}, which ${ranOutOfTime ? "no operator decided in time" : "had not been decided yet"} and which was not sent.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function tally(calls: readonly Entry[]): string {
  const counts = new Map<string | undefined, number>();
  for (const { tool } of calls) counts.set(tool, (counts.get(tool) ?? 0) + 1);
  return [...counts].map(([tool, times]) => (times === 1 ? tool : `${tool} (${times} times)`)).join(", ");
}
