// The ledger's part in resuming a job: what the new job takes over, and what it must not send again.
import { sql } from "kysely";
import type { Entry } from "../audit/entry.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { JobTerms } from "../core/index.ts";
import { parseJson, stringifyJson } from "../lib/json/index.ts";
import type { Db } from "../store/store.ts";
import { about, DUE_TOPIC, topicOf } from "./moves.ts";
import { eachWrite, fromRow, updateWrites } from "./rows.ts";
import { callDigestOf, fingerprintOf, isUnsent, type Write, type WriteRequest, type WriteState } from "./write.ts";

const ofJob = (db: Db, jobId: string) => db.selectFrom("writes").where("job_id", "=", jobId);

// Asked as an expression, so that the planner keeps to the index on jobs.
const inStates = (db: Db, jobId: string, states: WriteState[]) =>
  ofJob(db, jobId).where(sql`state || ''`, "in", states);

/** Whether it was put to a person, has not been sent, and would end with its job. */
export const isOpenRequest = (write: Write): boolean => isUnsent(write) && write.needsApproval && !write.outlivesJob;

async function openRequestsOf(db: Db, jobId: string) {
  const open = inStates(db, jobId, ["pending", "approved"]).selectAll();
  return (await open.execute()).filter((row) => isOpenRequest(fromRow(row)));
}

export const hasOpenRequests = async (db: Db, jobId: string): Promise<boolean> =>
  (await openRequestsOf(db, jobId)).length > 0;

/** Makes a job's open requests those of the job that resumes it. Each keeps its id, and what a person has seen of it. */
export async function handOver(tx: Tx, fromId: string, to: JobTerms): Promise<void> {
  for (const row of await openRequestsOf(tx.db, fromId)) {
    const request = { ...(parseJson(row.request) as unknown as WriteRequest), job: to, isCarried: true };
    const columns = { request: stringifyJson(request), job_id: to.id, joinable: fingerprintOf(request) };
    await updateWrites(tx.db, columns, { id: row.id });
    const write = fromRow({ ...row, ...columns });
    const decision = write.decidedBy !== null && { outcome: "approved", operator: write.decidedBy };
    tx.record({ event: "approval.carried", ...about(write), ...decision, content: { arguments: write.call.args } });
    tx.announce(topicOf(row.id));
    tx.announce(DUE_TOPIC);
  }
}

/** Whether a job that has not started still has a request that waits for a person, or is on its way. */
export async function isBeingDealtWith(db: Db, jobId: string): Promise<boolean> {
  const open = await inStates(db, jobId, ["pending", "approved", "dispatching"])
    .select(["ahead", "state", "sender"])
    .execute();
  // The others need their own call first.
  return open.some(({ ahead, state, sender }) => ahead === 0 && (state === "pending" || sender === "gateway"));
}

/** The tools with which a job has or may have changed something, or still may. The ledger forgets in time, and the log lags by a commit. */
export async function toolsWrittenWith(db: Db, jobId: string, trail: readonly Entry[]): Promise<string[]> {
  const sent = trail.filter(({ event, approval_id }) => approval_id && /^tool\.(dispatched|called)$/.test(event));
  const tools = sent.flatMap(({ tool }) => tool ?? []);
  for await (const write of eachWrite(db, await ofJob(db, jobId).select("id").execute()))
    if (write.tries > 0 || write.state === "released" || isOpenRequest(write)) tools.push(write.tool);
  return tools;
}

/** The same call, as an earlier job of this one's asked for it, if that was sent. */
export async function findSentBefore(db: Db, request: WriteRequest): Promise<Write | undefined> {
  const { mayRepeat, job } = request;
  if (!mayRepeat || !job?.resumes) return undefined;
  const same = await db
    .selectFrom("writes")
    .selectAll()
    .where("job_id", "in", [job.id, ...job.resumes])
    .where("call_digest", "=", callDigestOf(request))
    .orderBy("created_at", "desc")
    .execute();
  return same
    .map(fromRow)
    .filter((write) => write.job?.id !== job.id || write.isCarried)
    .find(({ sends, state, reason }) => (sends > 0 || state === "dispatching") && reason !== "settled_not_done");
}
