import type { CallerSettings } from "../config/schema/people.ts";
import type { Settings } from "../config/settings.ts";
import { type JobTerms, type Nanos, Refusal, toNanos, toUsd, undotted } from "../core/index.ts";
import { digestJson } from "../lib/json/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import { type Job, type Limits, limitOf, usedMsOf } from "./job.ts";
import type { AskedLimits, Ceiling, JobRequest } from "./job-service.ts";

const METERED_LIMITS = ["job_usd", "job_steps", "day_usd", "actor_day_usd", "day_tokens"];

/** What a job is given: its caller's limits, narrowed by what the request asks for. */
export function termsFor(
  request: JobRequest,
  caller: CallerSettings,
  { id, now, metered, decideSeconds }: { id: string; now: number; metered: boolean; decideSeconds: number },
): JobTerms {
  const { job_usd, job_seconds, job_steps } = caller.limits;
  // Bounded, or a job could keep itself alive by always having some request open.
  const wallSeconds = Math.min(job_seconds + (metered ? decideSeconds : 0), request.maxSeconds ?? Infinity);
  return {
    id,
    tools: caller.job_tools,
    narrowedTo: request.tools?.map(undotted) ?? null,
    memory: [...new Set(request.memory ?? caller.memory)].filter((namespace) => admits(caller.memory, namespace)),
    memoryIsCallers: request.memory ? undefined : true,
    maxCost: metered ? toNanos(Math.min(job_usd, request.maxUsd ?? job_usd)) : null,
    maxSteps: metered ? job_steps : null,
    limitMs: Math.ceil(1000 * Math.min(job_seconds, wallSeconds)),
    deadline: now + Math.ceil(1000 * wallSeconds),
    hasFiles: request.files?.length ? true : undefined,
    session: request.sessionId === undefined ? undefined : digestJson([request.agent, request.sessionId]),
  };
}

export const fullLimitsOf = (job: Job): NonNullable<JobTerms["fullLimits"]> =>
  job.terms.fullLimits ?? {
    maxCost: job.terms.maxCost ?? 0,
    maxSteps: job.terms.maxSteps ?? 0,
    limitMs: limitOf(job),
    wallMs: job.terms.deadline - job.createdAt,
  };

/** The money that a job gets when it is resumed with no amount named, unless its caller's `job_usd` is lower by now. */
export const costAgain = (job: Job): Nanos => fullLimitsOf(job).maxCost;

/** What an interrupted job had left when its clock stopped. */
export function limitsLeft(job: Job, used: { cost: Nanos; steps: number }, stoppedAt: number): Limits {
  const { maxCost, maxSteps, deadline } = job.terms;
  return {
    maxCost: Math.max(0, (maxCost ?? 0) - used.cost),
    maxSteps: Math.max(0, (maxSteps ?? 0) - used.steps),
    limitMs: Math.max(0, Math.round(limitOf(job) - usedMsOf(job, stoppedAt))),
    deadline,
    fullLimits: fullLimitsOf(job),
  };
}

/** A job's limits once more, or those that are asked for, within its caller's of today. */
export function limitsAgain(
  job: Job,
  { maxUsd, maxSeconds }: AskedLimits,
  { limits }: CallerSettings,
  { now, decideSeconds }: { now: number; decideSeconds: number },
): Limits {
  const full = fullLimitsOf(job);
  const askedMs = maxSeconds === undefined ? undefined : 1000 * maxSeconds;
  return {
    maxCost: toNanos(Math.min(limits.job_usd, maxUsd ?? toUsd(full.maxCost))),
    maxSteps: Math.min(limits.job_steps, full.maxSteps),
    limitMs: Math.ceil(Math.min(1000 * limits.job_seconds, askedMs ?? full.limitMs)),
    deadline: now + Math.ceil(Math.min(1000 * (limits.job_seconds + decideSeconds), askedMs ?? full.wallMs)),
    fullLimits: undefined,
  };
}

/** The patterns of either list that the other covers whole. So a resumed job has no tool that the old one lacked. */
export function narrowedFurther(before: readonly string[] | null, asked?: readonly string[]): readonly string[] | null {
  const now = asked?.map(undotted);
  if (!before || !now) return now ?? before;
  return [...new Set([...now.filter((name) => admits(before, name)), ...before.filter((name) => admits(now, name))])];
}

/** Each call is checked against today's settings too, so the ceiling's lists can take the place of the caller's. */
export function keptUnder(ceiling: Ceiling | undefined, terms: JobTerms): JobTerms {
  if (!ceiling) return terms;
  const { tools, memory, memoryIsCallers, maxSteps, limitMs = Infinity } = ceiling;
  return {
    ...terms,
    tools,
    memory,
    memoryIsCallers,
    maxSteps: terms.maxSteps && Math.min(terms.maxSteps, maxSteps ?? Infinity),
    limitMs: terms.limitMs && Math.min(terms.limitMs, limitMs),
  };
}

/** An agent without lanes is left as it is. A limit that somebody has stated is never ignored, so the job is refused. */
export function unenforceable(request: JobRequest, { callers, source }: Settings): Refusal | undefined {
  const { caller } = request.owner;
  const paths = METERED_LIMITS.map((limit) => ["callers", caller, "limits", limit]);
  if (!callers.get(caller)?.job_tools.includes("*")) paths.push(["callers", caller, "job_tools"]);
  const stated = [
    ...(request.maxUsd === undefined ? [] : ["max_cost_usd"]),
    ...(request.tools === undefined ? [] : ["a list of tools or toolsets"]),
    ...paths.filter((path) => source.states(...path)).map((path) => path.join(".")),
  ];
  if (stated.length === 0) return undefined;
  return new Refusal(
    "denied",
    "limit_unenforceable",
    `No job was started: ${request.agent} has no lanes, so ${stated.join(" and ")} cannot be enforced. Leave that out, or give it lanes (agents.${request.agent}.lanes).`,
  );
}
