import type { Tx } from "../audit/audit-log.ts";
import { under } from "../audit/entry.ts";
import type { AgentRuntime } from "../contracts/agent-runtime.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { isMetered, type Job, topicOf } from "./job.ts";
import type { JobParts } from "./jobs.ts";
import { nextInTurn } from "./next-in-turn.ts";
import { readOpenJobs } from "./read-jobs.ts";
import { updateJob } from "./update-job.ts";

/** A caller's jobs at once on an agent without lanes, unless it has `jobs_at_once`. */
const AT_ONCE_WITHOUT_LANES = 4;

/** The job that this process would start next on the agent, if it had a lane free. */
export function nextFor(parts: JobParts, agent: AgentRuntime, open: readonly Job[], served: readonly string[] = []) {
  const { callers, agents } = parts.settings.current;
  const now = parts.clock.now();
  const lanes = agents.get(agent.name)?.lanes ?? 0;
  const hasRoom = (name: string, running: readonly Job[]) => {
    const caller = callers.get(name);
    if (!caller) return false;
    if (caller.limits.jobs_at_once !== undefined) return running.length < caller.limits.jobs_at_once;
    // The default leaves a lane for the others, on every replica.
    const here = running.filter((job) => job.processId === parts.store.processId);
    return here.length < (agent.metered ? Math.max(1, lanes - 1) : AT_ONCE_WITHOUT_LANES);
  };
  const mayStart = (job: Job) => !job.ending && job.terms.deadline > now && agent.metered === isMetered(job);
  const candidates = open.filter((job) => job.agent === agent.name && (job.state === "running" || mayStart(job)));
  return nextInTurn(candidates, { served, hasRoom });
}

/** Makes the next job this process's own. From this commit on it is never started again, whatever happens. */
export async function claimJob(parts: JobParts, tx: Tx, agent: AgentRuntime): Promise<Job | undefined> {
  const { store, clock, approvals } = parts;
  if (!agent.metered && (await approvals.frozen(tx.db))) return undefined;
  const turns = `turns:${agent.name}`;
  const served = (await readFact<string[]>(tx.db, turns)) ?? [];
  const job = nextFor(parts, agent, await readOpenJobs(tx.db), served);
  if (!job) return undefined;

  const now = clock.now();
  const { caller } = job.owner;
  if (served.at(-1) !== caller) await writeFact(tx.db, turns, [...served.filter((other) => other !== caller), caller]);
  await updateJob(tx.db, job.id, { state: "running", process_id: store.processId, started_at: now });
  tx.record({ event: "job.started", ...under({ owner: job.owner, job }), agent: agent.name });
  tx.announce(topicOf(job.id));
  return { ...job, state: "running", processId: store.processId, startedAt: now };
}
