import { sql } from "kysely";
import type { Tx } from "../../audit/run-changes.ts";
import type { Context } from "../../context.ts";
import { isSameOwner, type Owner } from "../../core/index.ts";
import { digestJson } from "../../lib/json/index.ts";
import { DAY_MS } from "../../lib/text/time.ts";
import { admits } from "../../lib/text/wildcard.ts";
import { prepared } from "../../store/prepared.ts";
import type { Db } from "../../store/store.ts";
import { about } from "../moves.ts";
import { fromRow } from "../rows.ts";
import { hiddenIn } from "../warnings.ts";
import { argumentsOf, callDigestOf, isConnection, TAKEN_BACK, type Write, type WriteRequest } from "../write.ts";
import { type Allowance, openAt, standingOf, type Terms, toAllowance } from "./allowance.ts";
import { contentIn, holdsFor, keepsTo } from "./holds.ts";

type Parts = Pick<Context, "settings" | "clock">;

type Cover = Pick<Allowance, "id" | "givenBy">;

const basisOf = ({ pin, setup, call }: WriteRequest) => digestJson([pin, setup ?? null, call.continuation ?? null]);

/** Why no allowance can be given for a request or used on it, if none can. */
export function whyAlwaysAsked(request: WriteRequest, { settings }: Parts): string | undefined {
  if (request.mayRepeat) return "its job was resumed, and had already written with this tool";
  if (request.alwaysAsks) return `a person approves each call of ${request.tool}`;
  if (request.rule.index !== undefined && !request.rule.allowances)
    return `rules[${request.rule.index}] asks for a person each time, as it has no \`allowances: true\``;
  return hiddenIn(request, settings.redact).length > 0 ? "it holds a secret or a placeholder" : undefined;
}

/** What an allowance for a request would let through. `free` takes the place of the usual free arguments. */
export function termsOf(request: WriteRequest, free?: readonly string[]): Omit<Terms, "span"> {
  const { hosts, call } = request;
  // Where a read waits only for the sake of its hosts, they are all that an allowance needs to hold.
  const usual = hosts && !request.hasOwnRule ? argumentsOf(request) : contentIn(call.args);
  const holds = holdsFor(call.args, isConnection(request) ? usual : (free ?? usual));
  return { ...holds, hosts, basis: basisOf(request) };
}

export function covers(allowance: Allowance, request: WriteRequest, parts: Parts): boolean {
  const { owner, job, hosts = [], rule } = request;
  const { schedule } = allowance;
  const isSameCall =
    allowance.tool === request.tool && allowance.basis === basisOf(request) && keepsTo(allowance, request.call.args);
  // A host that a job may connect to is one whose addresses its reads may be handed.
  const isForHost = isConnection(allowance) && hosts.length > 0 && !request.hasOwnRule;
  return (
    (isSameCall || isForHost) &&
    hosts.every((host) => allowance.hosts?.includes(host)) &&
    isSameOwner(allowance.owner, owner) &&
    (allowance.jobId === null || allowance.jobId === job?.id) &&
    (!schedule || (schedule.id === job?.trigger?.schedule && schedule.revision === job.trigger.revision)) &&
    admits(rule.approvers ?? ["*"], allowance.givenBy) &&
    standingOf(allowance, parts.settings.current, parts.clock.now()) === "active" &&
    !whyAlwaysAsked(request, parts)
  );
}

/** Not their uses, which each write changes: writes that share a commit must all get the same answer. */
const selectOpen = prepared((db, { caller, actor, now }: Owner & { now: number }) =>
  openAt(db, now)
    .select(["id", "caller", "actor", "tool", "job_id", "terms", "write_id"])
    .select(["given_by", "given_at", "ends_at", "revoked_by"])
    .where("caller", "=", caller)
    .where("actor", "=", actor),
);

/** The allowance that stands in for a person on this request, if there is one. */
export async function findCover(db: Db, request: WriteRequest, parts: Parts): Promise<Cover | undefined> {
  const { rows } = await selectOpen(db, { ...request.owner, now: Math.round(parts.clock.now()) });
  const owners = rows.map((row) => toAllowance({ ...row, uses: 0, last_used_at: null }));
  const found = owners.find((allowance) => covers(allowance, request, parts));
  return found && !(await wasRefused(db, request, parts.clock.now())) ? found : undefined;
}

/** A person's no to this owner's very same call, in the last day, outweighs a standing yes. */
export async function wasRefused(db: Db, request: WriteRequest, now: number): Promise<boolean> {
  const refused = await db
    .selectFrom("writes")
    .selectAll()
    .where("call_digest", "=", callDigestOf(request))
    .where("answered_at", ">", Math.round(now - DAY_MS))
    // Asked as an expression, so that the planner keeps to the index on answers.
    .where((where) => where.or([where(sql`state || ''`, "=", "denied"), where("reason", "=", TAKEN_BACK)]))
    .execute();
  return refused.map(fromRow).some(({ owner }) => isSameOwner(owner, request.owner));
}

/** The columns of a write that an allowance has approved. */
export const approvedBy = ({ id, givenBy }: Cover, now: number) => ({
  allowance_id: id,
  decided_by: givenBy,
  decided_at: now,
});

export async function recordUse(tx: Tx, { id, givenBy }: Cover, write: Write, now: number): Promise<void> {
  await tx.db
    .updateTable("allowances")
    .set((column) => ({ uses: column("uses", "+", 1), last_used_at: now }))
    .where("id", "=", id)
    .execute();
  tx.record({ event: "allowance.used", ...about(write), allowance_id: id, operator: givenBy });
}

export async function isRevoked(db: Db, id: string): Promise<boolean> {
  const row = await db.selectFrom("allowances").select("revoked_by").where("id", "=", id).executeTakeFirst();
  return row?.revoked_by !== null;
}
