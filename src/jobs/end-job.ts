import { type Entry, under } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import { toUsd } from "../core/index.ts";
import { mapText } from "../lib/json/index.ts";
import { preparedUpdate } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { hasOpenRequests } from "../writes/resumed.ts";
import type { RunEnd } from "./agent-runtime.ts";
import { newJobId } from "./enqueue.ts";
import { keepWorkspace } from "./files/workspace.ts";
import { ageOf, canResume, INTERRUPTED, isMetered, type Job, type JobEnding, QUEUE_TOPIC, topicOf } from "./job.ts";
import type { JobParts } from "./job-service.ts";
import { resumeJob } from "./resume-job.ts";
import { readOpenJob, updateJob } from "./rows.ts";
import { readTrail } from "./trail.ts";

type Parts = Pick<JobParts, "store" | "settings" | "clock" | "budget" | "approvals">;

const updateTexts = preparedUpdate("job_texts");

interface Remains extends Partial<Pick<RunEnd, "output" | "workspace" | "transcript" | "stderr">> {
  readonly ageMs?: number;
}

/**
 * The one way in which a job ends. It does nothing to a job that has ended, and a stop that is on record wins over
 * `ending`, so a late finish never overwrites a cancel. `output` is the answer, or what the agent had said so far.
 */
export async function endJob(
  parts: Parts,
  tx: Tx,
  id: string,
  ending: JobEnding,
  { output = "", workspace, transcript, stderr, ageMs }: Remains = {},
): Promise<void> {
  const { settings, clock, budget, approvals } = parts;
  const job = await readOpenJob(tx.db, id);
  if (!job) return;
  const heirId = ending === INTERRUPTED && (await goesOnByItself(tx.db, job)) ? newJobId() : undefined;
  const final = heirId ? handedOn(heirId) : (job.ending ?? ending);
  // Model calls that died with their process are charged now, and so lie inside the job's trail.
  await budget.abandon(tx, id);
  const { cost, steps } = await budget.usage(tx.db, id);
  const said = final.state === "failed" ? await accountOf(tx.db, job, final, output) : output;
  // Half a surrogate pair would make a strict client, such as Python's, drop the whole answer.
  const result = said === "" ? null : settings.redact(said).toWellFormed();
  const now = clock.now();

  await approvals.withdrawJob(tx, id, { keepRequests: heirId !== undefined });
  const told = JSON.stringify(mapText(final, settings.redact));
  await updateJob(tx.db, id, { state: final.state, ending: told, cost, steps, finished_at: now });
  const made = await keepWorkspace(parts, tx, job, workspace, canResume({ ...job, state: final.state, ending: final }));
  const texts = {
    result: result && JSON.stringify(result),
    said: null,
    transcript: transcript ? JSON.stringify(mapText(transcript, settings.redact)) : null,
    files: made ? JSON.stringify(made) : null,
  };
  await updateTexts(tx.db, { ...texts, kept_since: now }, { job_id: id });
  tx.record({
    event: "job.ended",
    ...under({ owner: job.owner, job }),
    operator: final.state === "cancelled" ? final.operator : undefined,
    agent: job.agent,
    outcome: final.state,
    reason: final.reason,
    resumed_by: heirId,
    cost_usd: isMetered(job) ? toUsd(cost) : undefined,
    steps,
    duration_ms: ageMs ?? ageOf(job, now),
    files: made?.files.length ? made.files.map(({ sha256 }) => sha256) : undefined,
    content: { result, error: final.detail, stderr: (final.state === "failed" && stderr) || undefined, ...made },
  });
  if (heirId)
    await resumeJob(parts, tx, id, {
      heirId,
      origin: { operator: job.operator ?? undefined, traceparent: job.traceparent },
    });
  tx.announce(topicOf(id));
  tx.announce(QUEUE_TOPIC);
}

/** A person may take hours to decide, and by then no client would be left to ask again. */
async function goesOnByItself(db: Db, job: Job): Promise<boolean> {
  return !job.ending && isMetered(job) && (job.waitingSince !== null || (await hasOpenRequests(db, job.id)));
}

const handedOn = (heirId: string): JobEnding => ({
  state: "failed",
  reason: "interrupted",
  detail: `The gateway stopped while the job waited for a person. It goes on as job ${heirId}.`,
  resume: "automatic",
});

/** Ends a pending job. A running one is told to stop, since only its own process can settle its calls first. */
export async function stopJob(parts: Parts, tx: Tx, id: string, ending: JobEnding): Promise<void> {
  const job = await readOpenJob(tx.db, id);
  if (job?.state === "pending") return endJob(parts, tx, id, ending);
  if (!job || job.ending) return;
  // At once, so that nothing more of it can be approved while its process is catching up.
  await parts.approvals.withdrawJob(tx, id);
  await updateJob(tx.db, id, { ending: JSON.stringify(ending) });
  tx.announce(QUEUE_TOPIC);
}

const STEPS = /^(approval\.(requested|carried|decided)|tool\.(called|dispatched)|write\.unknown)$/;

/** What a job that failed had done by then, from the record and not from the agent's own account. */
async function accountOf(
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
  // A write has an entry for each step that it takes. The last tells how it stands.
  const latest = new Map<string | number, Entry>();
  for (const entry of await readTrail(db, [jobId]))
    if (STEPS.test(entry.event)) latest.set(entry.approval_id ?? entry.seq, entry);
  const calls = [...latest.values()];
  const answered = tally(calls.filter(({ outcome = "" }) => ["ok", "error", "released"].includes(outcome)));
  const unanswered = tally(calls.filter(({ event, outcome }) => event === "tool.dispatched" || outcome === "unknown"));
  const undecided = tally(calls.filter(({ event }) => event === "approval.requested" || event === "approval.carried"));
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
