import type { Owner } from "../core/index.ts";
import type { Ceiling } from "../jobs/job-service.ts";
import { nextTick } from "../lib/cron/cron.ts";
import { digestJson } from "../lib/json/index.ts";

/** Announced when a schedule, or what it has to deliver, changes. */
export const SCHEDULES_TOPIC = "schedules";

/** Of a URL from the settings only the origin is kept here, since the rest can be a secret. */
export type Destination = "telegram" | { readonly url: string };

/** What runs, when, and within which limits. */
export type Plan = {
  readonly name: string;
  readonly agent: string;
  readonly task: string;
  readonly cron: string;
  readonly timezone: string;
  /** It ends after its first tick. */
  readonly once?: boolean;
  readonly maxUsd?: number;
  readonly toolsAllowed?: readonly string[];
  readonly hosts: readonly string[];
  readonly deliver: readonly Destination[];
  /** For one that a job made: that job's terms. */
  readonly ceiling?: Ceiling;
  /** For one from the settings: their `paused`, so that a change of it can be told. */
  readonly startsPaused?: boolean;
};

export const PAUSE_REASONS = ["operator", "owner", "settings", "failures", "restore"] as const;

/** Something that happened to a schedule. `message` is a plain sentence for its owner. */
export type Note<Reason extends string = string> = {
  readonly reason: Reason;
  readonly message: string;
  readonly at: number;
};

export interface Schedule extends Plan {
  readonly id: string;
  readonly owner: Owner;
  readonly revision: string;
  /** The write that made it, and the job that asked. Both are null for one from the settings. */
  readonly writeId: string | null;
  readonly jobId: string | null;
  readonly createdAt: number;
  /** Null when no tick is left. */
  readonly nextAt: number | null;
  readonly plannedAt: number;
  readonly pause: Note<(typeof PAUSE_REASONS)[number]> | null;
  /** Set while its latest tick is one that started no job. */
  readonly skip: Note | null;
  readonly failures: number;
  readonly countedTo: number;
}

export const isFromSettings = ({ writeId }: Schedule): boolean => writeId === null;

/** An allowance for a schedule holds for one revision, so that it cannot pass to another task of the same name. */
export const revisionOf = ({ agent, task }: Plan): string => digestJson([agent, task]).slice(0, 16);

export const chatsOf = ({ deliver }: Plan): string[] => deliver.filter((to) => typeof to === "string");

export const urlsOf = <To extends Destination>({ deliver }: { deliver: readonly To[] }) =>
  deliver.filter((to): to is Exclude<To, string> => typeof to !== "string");

/** The columns that set its next tick. Counting from now is what makes all the ticks that were missed one. */
export const plannedFrom = ({ cron, timezone }: Plan, now: number) => ({
  next_at: nextTick(cron, timezone, now),
  planned_at: Math.round(now),
});

export const STATES = ["active", "paused", "ended"] as const;

export const stateOf = ({ pause, nextAt }: Schedule): (typeof STATES)[number] =>
  nextAt === null ? "ended" : pause ? "paused" : "active";
