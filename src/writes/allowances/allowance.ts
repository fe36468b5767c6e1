import type { Settings } from "../../config/settings.ts";
import { isAtLeast, type Owner, type Role } from "../../core/index.ts";
import { parseJson } from "../../lib/json/index.ts";
import { DAY_MS } from "../../lib/text/time.ts";
import type { Db } from "../../store/store.ts";
import type { Tables } from "../../store/tables.ts";
import type { Holds } from "./holds.ts";

/** How long an allowance lasts: as long as its job or its schedule, for a time, or until it is revoked. */
export const SPAN_MS = { job: null, schedule: null, "1h": DAY_MS / 24, "7d": 7 * DAY_MS, always: null };
export const SPANS = ["job", "schedule", "1h", "7d", "always"] as const;

export type Span = (typeof SPANS)[number];

export type Terms = Holds & {
  readonly span: Span;
  /** The tool as it was approved, and the answers to its server's questions that went with the call. */
  readonly basis: string;
  /** For a read: the hosts whose addresses it may be handed. For connections: the one host. */
  readonly hosts?: readonly string[];
  /** For the span `schedule`: the one whose jobs it covers, with the task that it had. */
  readonly schedule?: { readonly id: string; readonly name: string; readonly revision: string };
};

/** A person's standing yes to later calls of one tool by one owner. */
export interface Allowance extends Terms {
  readonly id: string;
  readonly owner: Owner;
  readonly tool: string;
  readonly jobId: string | null;
  /** The request with which it was given. */
  readonly writeId: string;
  readonly givenBy: string;
  readonly givenAt: number;
  /** When it runs out, or when its job ended or it was revoked. */
  readonly endsAt: number | null;
  readonly revokedBy: string | null;
  readonly uses: number;
  readonly lastUsedAt: number | null;
}

export const toAllowance = (row: Tables["allowances"]): Allowance => ({
  ...(parseJson(row.terms) as unknown as Terms),
  id: row.id,
  owner: { caller: row.caller, actor: row.actor },
  tool: row.tool,
  jobId: row.job_id,
  writeId: row.write_id,
  givenBy: row.given_by,
  givenAt: row.given_at,
  endsAt: row.ends_at,
  revokedBy: row.revoked_by,
  uses: row.uses,
  lastUsedAt: row.last_used_at,
});

const MAX_LISTED = 1000;

const newestFirst = (db: Db) => db.selectFrom("allowances").orderBy("given_at", "desc").orderBy("id");

/** Those that have not ended. */
export const openAt = (db: Db, now: number) =>
  newestFirst(db).where((where) => where.or([where("ends_at", "is", null), where("ends_at", ">", now)]));

/** Newest first. Without `all`, those that have not ended. */
export async function findAllowances(
  db: Db,
  filter: { id?: string; all?: boolean; owner?: Owner },
  now: number,
): Promise<Allowance[]> {
  const { id, all, owner } = filter;
  let query = (all ? newestFirst(db).limit(MAX_LISTED) : openAt(db, Math.round(now))).selectAll();
  if (id !== undefined) query = query.where("id", "=", id);
  if (owner) query = query.where("caller", "=", owner.caller).where("actor", "=", owner.actor);
  return (await query.execute()).map(toAllowance);
}

export const roleFor = (span: Span): Role => (span === "job" ? "approver" : "admin");

export const STANDINGS = ["active", "ended", "revoked", "suspended"] as const;

/** It is `suspended` while its giver, by today's settings, could not give it. */
export function standingOf(allowance: Allowance, { operators }: Settings, now: number): (typeof STANDINGS)[number] {
  if (allowance.revokedBy !== null) return "revoked";
  if ((allowance.endsAt ?? Infinity) <= now) return "ended";
  const giver = operators.get(allowance.givenBy);
  return giver && isAtLeast(giver.role, roleFor(allowance.span)) ? "active" : "suspended";
}
