import { sql } from "kysely";
import type { Tx } from "../audit/run-changes.ts";
import { modelOf } from "../config/schema/agents.ts";
import { Refusal } from "../core/index.ts";
import { digestJson } from "../lib/json/index.ts";
import { prepared, preparedUpdate } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { wasReceivedBy } from "../store/was-received.ts";
import type { AgentRuntime } from "./agent-runtime.ts";
import { enqueue, newJobId } from "./enqueue.ts";
import { checkInputs, factsOf, storeInputs } from "./files/inputs.ts";
import { canResume, canRun, isOpen, isResumedByRepeat, type Job, OPEN_STATES, takesRetry } from "./job.ts";
import type { AskedLimits, JobParts, JobRequest, Origin } from "./job-service.ts";
import { resumeJob } from "./resume-job.ts";
import { readJob, toJob } from "./rows.ts";
import { keptUnder, termsFor, unenforceable } from "./terms.ts";

/** How long jobs go on queueing for a managed agent that is down, in the hope of its restart. */
const RESTART_MS = 30_000;

const selectSame = prepared((db, joinKey: string) => db.selectFrom("jobs").selectAll().where("join_key", "=", joinKey));
const selectLastAllowed = prepared((db, { caller, others }: { caller: string; others: number }) =>
  db
    .selectFrom("jobs")
    .select("caller")
    .where("state", "in", OPEN_STATES)
    // As an expression, or a planner may read every job that this caller ever had.
    .where(sql`caller || ''`, "=", caller)
    .limit(1)
    .offset(others),
);
const updateJobs = preparedUpdate("jobs");

export async function acceptJob(parts: JobParts, request: JobRequest, origin: Origin): Promise<Job> {
  const { settings, store, log, clock, agents, approvals } = parts;
  const cameAt = clock.now();
  const agent = agents.get(request.agent);
  const caller = settings.current.callers.get(request.owner.caller);
  if (!agent || !caller) {
    throw new Refusal("denied", "not_in_settings", "No job was started: its agent or caller is not in the settings.");
  }
  const files = request.files?.length ? request.files.map(factsOf) : undefined;
  if (files) checkInputs(files, settings.current);
  const joinKey = joinKeyOf({ ...request, files }, origin);
  async function sameIn(db: Db) {
    const rows = joinKey ? (await selectSame(db, joinKey)).rows : [];
    return rows.map(toJob).find((same) => takesRetry(same, clock.now(), settings.current.limits.retry_seconds));
  }
  if (agent.health().state === "down" && !(await sameIn(store.read))) await agent.retry();
  const obstacle =
    (files && !agent.sandboxed ? noWorkspace(agent) : undefined) ??
    (agent.metered ? await unmeterable(parts, agent) : unenforceable(request, settings.current)) ??
    outage(parts, agent);

  const joinOrEnqueue = async (tx: Tx): Promise<Job> => {
    // Joining comes first: a client that retries must reach its job even when no new one could start.
    const same = await sameIn(tx.db);
    const resumes = same && isResumedByRepeat(same) && canRun(agent, same);
    if (same && !resumes) return same;
    if (obstacle) throw obstacle;
    if (!agent.metered && (await approvals.frozen(tx.db))) {
      throw new Refusal(
        "denied",
        "frozen",
        `No job was started: the gateway is frozen, and without lanes nothing could keep ${agent.name} from writing. Ask again once an operator has unfrozen it.`,
      );
    }
    await checkOpenLimit(tx, request.owner.caller, settings.current.limits.open_jobs);
    if (resumes) return resumeJob(parts, tx, same.id, { origin });
    if (joinKey) await updateJobs(tx.db, { join_key: null }, { join_key: joinKey });
    const now = clock.now();
    const decideSeconds = parts.settings.current.approvals.decide_seconds;
    const given = termsFor(request, caller, { id: newJobId(), now, metered: agent.metered, decideSeconds });
    const terms = { ...keptUnder(origin.ceiling, given), trigger: origin.trigger };
    const job = await enqueue(parts, tx, { ...request, files, origin, terms, joinKey, now });
    if (request.files?.length) await storeInputs(tx.db, job.id, job.owner, request.files);
    await origin.onAccepted?.(tx, job);
    return job;
  };

  const job = await log.commit(joinOrEnqueue);
  return !isOpen(job) && (await wasReceivedBy(store, "jobs", job.id, cameAt)) ? log.commit(joinOrEnqueue) : job;
}

/** Resumes a job that somebody has asked to go on, if a new job of its owner's could start. */
export async function acceptResume(parts: JobParts, old: Job, limits: AskedLimits, origin: Origin): Promise<Job> {
  const { settings, log, agents } = parts;
  const agent = agents.get(old.agent);
  if (agent?.health().state === "down") await agent.retry();
  const obstacle =
    agent && canRun(agent, old)
      ? ((await unmeterable(parts, agent)) ?? outage(parts, agent))
      : new Refusal("denied", "not_in_settings", "The job was not resumed: its agent is gone, or runs in another way.");
  return log.commit(async (tx) => {
    if (canResume(await readJob(tx.db, old.id))) {
      if (obstacle) throw obstacle;
      await checkOpenLimit(tx, old.owner.caller, settings.current.limits.open_jobs);
    }
    return resumeJob(parts, tx, old.id, { limits, origin });
  });
}

type FileFacts = ReturnType<typeof factsOf>[] | undefined;

function joinKeyOf(
  request: Omit<JobRequest, "files"> & { files: FileFacts },
  { operator, requestId, trigger }: Origin,
): string | null {
  if (trigger || (operator && requestId === undefined)) return null;
  return digestJson({ ...request, owner: { ...request.owner }, operator, requestId });
}

const noWorkspace = ({ name }: AgentRuntime) =>
  new Refusal(
    "denied",
    "limit_unenforceable",
    `No job was started: ${name} runs its jobs without a sandbox, so they can be given no files. \`propylon check\` says why.`,
  );

/** Every job in a lane has a money limit, and so needs a model with a price. */
async function unmeterable({ settings, models }: JobParts, agent: AgentRuntime): Promise<Refusal | undefined> {
  const model = modelOf(settings.current.agents.get(agent.name));
  if (!settings.current.models.has(model)) {
    const nextStep = `No job was started: ${agent.name} has no model. Add one to the settings under models.${model}.`;
    return new Refusal("unavailable", "no_model", nextStep);
  }
  const why = await models.unpriced(model);
  return why === undefined ? undefined : new Refusal("denied", "no_price", `No job was started. ${why}`);
}

/** A job waits for an agent that is coming back, or that another replica may have. Otherwise its client is told. */
function outage({ settings, clock }: JobParts, agent: AgentRuntime): Refusal | undefined {
  const { state, since, detail } = agent.health();
  const managed = !settings.current.agents.get(agent.name)?.isAttached;
  if (state !== "down" || (managed && (settings.current.database || Math.abs(clock.now() - since) < RESTART_MS)))
    return;
  const nextStep = `No job was started: ${agent.name} is down${detail ? `: ${detail.replace(/\.$/, "")}` : ""}. Ask again when it is back.`;
  return new Refusal("unavailable", "agent_down", nextStep);
}

async function checkOpenLimit({ db }: Tx, caller: string, most: number): Promise<void> {
  if ((await selectLastAllowed(db, { caller, others: most - 1 })).rows.length === 0) return;
  throw new Refusal(
    "limit_reached",
    "open_jobs",
    `No job was started: this caller already has ${most} open (limits.open_jobs). Wait for one to end, or cancel one.`,
  );
}
