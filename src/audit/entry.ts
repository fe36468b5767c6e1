import type { Grant } from "../contracts/grant.ts";
import type { Json } from "../json/value.ts";

/** What happened, as its author tells it. The log adds `seq`, `time` and `content_hash`. */
export interface Draft {
  /** `subject.verb`, such as `tool.called`. */
  readonly event: `${string}.${string}`;
  readonly caller?: string | undefined;
  readonly actor?: string | undefined;
  readonly operator?: string | undefined;
  readonly job_id?: string | undefined;
  readonly approval_id?: string | undefined;
  readonly tool?: string | undefined;
  readonly outcome?: string | undefined;
  readonly reason?: string | undefined;
  readonly cost_usd?: number | undefined;
  /** Prompts, arguments, results and notes. They are kept beside the log, and the entry holds their salted hash. */
  readonly content?: Json | undefined;
  /** Other facts, kept for good: short, and never a user's text or a secret. */
  readonly [field: string]: Json | undefined;
}

/** One leaf of the log. */
export interface Entry extends Draft {
  readonly seq: number;
  /** RFC 3339, in UTC. It never runs backward from one entry to the next. */
  readonly time: string;
  readonly content_hash?: string | undefined;
  readonly content?: undefined;
}

/** The fields that say on whose behalf something happened. */
export function under({ owner, job }: Pick<Grant, "owner"> & { job?: { id: string } | null }) {
  return { caller: owner.caller, actor: owner.actor || undefined, job_id: job?.id };
}
