import type { Signal } from "../lib/async/signal.ts";
import type { Nanos } from "./money.ts";

/** A caller and the end user it acts for. No tool shows one owner's jobs, sessions, writes or memory to another. */
export interface Owner {
  readonly caller: string;
  /** Empty when the caller acts for nobody but itself. */
  readonly actor: string;
}

/** Each may do all that those after it may. */
export const ROLES = ["admin", "approver", "auditor"] as const;

export type Role = (typeof ROLES)[number];

export const isAtLeast = (role: Role, least: Role): boolean => ROLES.indexOf(role) <= ROLES.indexOf(least);

export interface Operator {
  readonly name: string;
  readonly role: Role;
}

export const isSameOwner = (one: Owner, other: Owner): boolean =>
  one.caller === other.caller && one.actor === other.actor;

/** What a job was given when it was accepted. Today's settings can narrow this, and never widen it. */
export interface JobTerms {
  readonly id: string;
  /** The caller's `job_tools` at acceptance. */
  readonly tools: readonly string[];
  /** The request's `tools_allowed`; null when it named none. */
  readonly narrowedTo: readonly string[] | null;
  readonly memory: readonly string[];
  /** Set when the request named no namespace. `memory` is then the caller's own list, in which `*` is a wildcard. */
  readonly memoryIsCallers?: true;
  /** Both are null on an agent without lanes, where nothing is metered. */
  readonly maxCost: Nanos | null;
  readonly maxSteps: number | null;
  /** The time that it may take, not counting waits for a person. Unset in a job of release 0.1.0, whose clock never stopped. */
  readonly limitMs?: number;
  /** When it ends at the latest, however long it has waited. */
  readonly deadline: number;
  /** It was given files, and so can run only in a sandbox. */
  readonly hasFiles?: true;
  /** The same for the jobs of one session. */
  readonly session?: string;
  /** Set on the job of a schedule's tick or of a chat message. A job that resumes it has the same. */
  readonly trigger?: Trigger;
  /** The jobs that it carries on, the latest first. */
  readonly resumes?: readonly string[];
  /** The tools that those jobs wrote with. */
  readonly wroteWith?: readonly string[];
  /** Set when its limits are only what those jobs had left: the limits in full. */
  readonly fullLimits?: {
    readonly maxCost: Nanos;
    readonly maxSteps: number;
    readonly limitMs: number;
    readonly wallMs: number;
  };
}

/** What started a job for which no client waits. */
export type Trigger = {
  /** The id of its schedule. */
  readonly schedule?: string;
  /** That schedule's name. A job may have chosen it, so it is someone else's text. */
  readonly name?: string;
  /** Changes with that schedule's task and agent. */
  readonly revision?: string;
  /** What that schedule's jobs reach without asking, beside their caller's `hosts`. */
  readonly hosts?: readonly string[];
  /** The chat services that get its result: the message's own, or those that its schedule delivers to. */
  readonly deliver?: readonly string[];
  /** The id of the user who wrote the message. Unset, the result goes to its owner's chat. */
  readonly user?: string;
  /** Its owner's time zone. */
  readonly timezone?: string;
};

/** What a call may do. Each step also checks it against today's settings. */
export interface Grant {
  readonly owner: Owner;
  /** The agent whose sandbox or lane the call came from; null for a caller's own call. */
  readonly agent: string | null;
  /** Null for a caller's own call, and in the standing lane. */
  readonly job: JobTerms | null;
  /** Aborts when nobody waits for the answer any more: the client left, or the job ended. */
  readonly signal: Signal;
  /** In a job: the time that it has left. */
  readonly msLeft?: () => number;
  /** In a job: whether the gateway's own stop is what aborted it. Its open requests then outlast it. */
  readonly isInterrupted?: () => boolean;
  /** The W3C trace context that the call belongs to. */
  readonly traceparent?: string;
}
