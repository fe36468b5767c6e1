import { isSameOwner, type JobTerms, type Nanos, type Owner } from "../core/index.ts";

export const OPEN_STATES = ["pending", "running"] as const;
export const JOB_STATES = [...OPEN_STATES, "completed", "failed", "cancelled"] as const;

export type JobState = (typeof JOB_STATES)[number];

export type FailReason = "time_limit" | "cost_limit" | "step_limit" | "resource_limit" | "interrupted" | "agent_error";

/** How a job ends. `detail` is a sentence fit to show its owner. */
export type JobEnding =
  | { readonly state: "completed"; readonly reason?: undefined; readonly detail?: undefined }
  | {
      readonly state: "failed";
      readonly reason: FailReason;
      readonly detail: string;
      /** The gateway has resumed it by itself, or it must never be resumed. */
      readonly resume?: "automatic" | "never";
    }
  | {
      readonly state: "cancelled";
      /** Unset when somebody asked for it. */
      readonly reason?: "frozen" | "caller_removed";
      readonly detail: string;
      readonly operator?: string;
    };

/** One delegated run of an agent. Its id is also its `audit_trail_id`. */
export interface Job {
  readonly id: string;
  /** The order of acceptance, and the cursor of a list. */
  readonly number: number;
  readonly state: JobState;
  /** Set once it has ended, and on an open job that has been told to stop. */
  readonly ending: JobEnding | null;
  readonly agent: string;
  readonly owner: Owner;
  readonly operator: string | null;
  readonly sessionId: string | null;
  readonly terms: JobTerms;
  /** A digest of its request, for as long as the same request would join it. */
  readonly joinKey: string | null;
  readonly taskChars: number;
  readonly traceparent: string | undefined;
  readonly processId: string;
  readonly runId: string | null;
  readonly createdAt: number;
  readonly startedAt: number | null;
  readonly finishedAt: number | null;
  /** Its waits for a person: the sum of those that are over, and the start of one that is not. */
  readonly waitedMs: number;
  readonly waitingSince: number | null;
  /** The job that carries it on. */
  readonly resumedBy: string | null;
}

/** A job with what it has used so far. */
export interface JobSummary extends Job {
  /** Null on an agent without lanes, where nothing is metered. */
  readonly cost: Nanos | null;
  readonly steps: number;
  /** The start of its task; null once that has expired. */
  readonly excerpt: string | null;
}

export interface JobReport extends JobSummary {
  /** The answer, or for a job that was stopped, what it had done by then. Null until it ends, and once expired. */
  readonly result: string | null;
  /** What the agent has said so far, while the job runs. */
  readonly said: string | null;
  /** Null until it ends, once expired, and for a job that had no sandbox. */
  readonly files: JobFiles | null;
}

/** What is new or changed in a job's workspace at its end. */
export type JobFiles = {
  readonly files: readonly { readonly name: string; readonly bytes: number; readonly sha256: string }[];
  /** Those that were not kept, and why. */
  readonly left_out: readonly { readonly name: string; readonly why: string }[];
};

export const isOpen = ({ state }: Pick<Job, "state">): boolean => state === "pending" || state === "running";

export const inSameSession = (one: Job, other: Job): boolean =>
  one.sessionId !== null &&
  one.sessionId === other.sessionId &&
  one.agent === other.agent &&
  isSameOwner(one.owner, other.owner);

/** Whether it was accepted for an agent with lanes, and so has limits on money, steps and tools. */
export const isMetered = ({ terms }: Job): boolean => terms.maxCost !== null;

/** Whether an agent, as it runs in this process, can keep the terms on which the job was accepted. */
export const canRun = (agent: Record<"metered" | "sandboxed", boolean>, job: Job): boolean =>
  agent.metered === isMetered(job) && (agent.sandboxed || !job.terms.hasFiles);

/** Announced when a job is accepted, told to stop, or ends. */
export const QUEUE_TOPIC = "jobs";

/** Announced when this one job starts, says something, or ends. */
export const topicOf = (id: string): string => `job:${id}`;

export const ageOf = ({ createdAt }: Job, now: number): number => Math.max(0, now - createdAt);

/** The time that it may take, not counting waits for a person. */
export const limitOf = ({ terms, createdAt }: Job): number => terms.limitMs ?? terms.deadline - createdAt;

export function outOfTime(limitMs: number): JobEnding {
  const seconds = Math.round(limitMs) / 1000;
  return { state: "failed", reason: "time_limit", detail: `The job reached its time limit of ${seconds} s.` };
}

/** How much of its time limit it has used by `now`, as far as the database knows. */
export const usedMsOf = (job: Job, now: number): number => ageOf(job, job.waitingSince ?? now) - job.waitedMs;

export type Limits = Pick<JobTerms, "maxCost" | "maxSteps" | "limitMs" | "deadline" | "fullLimits">;

export const INTERRUPTED: JobEnding = {
  state: "failed",
  reason: "interrupted",
  detail: "The gateway stopped while the job ran.",
};

/** Why a job in this state cannot be resumed, if it cannot. */
export function whyNotResumable(job: Job): string | undefined {
  const { state, ending } = job;
  if (isOpen(job)) return `it is still ${state}`;
  if (ending?.state !== "failed" || ending.reason === "agent_error")
    return "only a job that was interrupted or met a limit can be";
  if (ending.resume === "never") return "it comes from a backup, so its record may lack some of what it did";
  return isMetered(job) ? undefined : "its agent has no lanes, so nothing shows what it had done";
}

export const canResume = (job: Job): boolean => job.resumedBy === null && !whyNotResumable(job);

/** Whether its own request, made now, is a retry. Later than that, an old result would pass for a new one. */
export const takesRetry = ({ finishedAt }: Job, now: number, retrySeconds: number): boolean =>
  Math.abs(now - (finishedAt ?? now)) < retrySeconds * 1000;

/** Whether its own request, made again, resumes it. */
export const isResumedByRepeat = (job: Job): boolean => canResume(job) && job.ending?.reason === "interrupted";

/** The job that the gateway itself has started in this one's place, and that its owner means by this one's id. */
export const heirOf = ({ ending, resumedBy }: Job): string | null =>
  ending?.state === "failed" && ending.resume === "automatic" ? resumedBy : null;
