import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { Refusal } from "../core/index.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { approvedBy, findCover, recordUse } from "./allowances/cover.ts";
import { frozenRefusal, isLapsed, readFreeze } from "./freeze.ts";
import { about, expire, type Objection, topicOf, WAITS_TOPIC } from "./moves.ts";
import { findSentBefore } from "./resumed.ts";
import { findUnknown, findWithoutResult, findWrite, updateWrites, type WriteRow, withColumns } from "./rows.ts";
import {
  boundingJob,
  callDigestOf,
  fingerprintOf,
  isOpen,
  takesRetry,
  type Write,
  type WriteRequest,
} from "./write.ts";

/** Why a write may not go ahead while an `earlier` one has its action. It does not name that write, which may be another owner's. */
export function actionTaken(earlier: Write): Objection {
  const nextStep =
    earlier.state === "failed" || earlier.state === "unknown"
      ? "This action was already attempted and may have taken effect. It is held until an operator settles that attempt."
      : "This action has already been applied, and happens only once. Nothing was changed this time.";
  return { status: "approval_rejected", reason: "action_already_applied", nextStep };
}

/** Joins the record of the same call, or drafts a new one, for its caller to claim or save. Throws a refusal where there may be none. */
export async function joinOrCreate(
  tx: Tx,
  request: WriteRequest,
  parts: Pick<Context, "settings" | "clock">,
): Promise<{ write: Write; joined: boolean }> {
  const [settings, now] = [parts.settings.current, parts.clock.now()];
  const fingerprint = fingerprintOf(request);
  let same = await findWithoutResult(tx.db, "joinable", fingerprint);
  if (same && (await isLapsed(tx.db, same, now))) same = await expire(tx, same);
  if (same && takesRetry(same, now, settings.limits.retry_seconds * 1000)) return { write: same, joined: true };
  if (same?.joinable) await updateWrites(tx.db, { joinable: null }, { id: same.id });
  // A new definition or address does not make it safe to send again what may have happened.
  const callDigest = callDigestOf(request);
  const isSameCall = (write: Write) => write.joinable && fingerprintOf({ ...write, pin: request.pin }) === fingerprint;
  const sent = (await findUnknown(tx.db, callDigest)).find(isSameCall) ?? (await findSentBefore(tx.db, request));
  if (sent) return { write: sent, joined: true };

  if (await readFreeze(tx.db)) throw frozenRefusal();
  const earlier = request.action === null ? undefined : await findWrite(tx.db, "held_action", request.action);
  if (earlier && !isOpen(earlier)) {
    const { status, reason, nextStep } = actionTaken(earlier);
    throw new Refusal(status, reason, nextStep);
  }
  const allowance = request.needsApproval ? await findCover(tx.db, request, parts) : undefined;
  const asks = request.needsApproval && !allowance;
  if (asks) await checkOpenLimit(tx, request.owner.caller, settings.limits.open_approvals);

  const { decide_seconds, use_seconds } = settings.approvals;
  const decideBy = Math.min(now + decide_seconds * 1000, boundingJob(request)?.deadline ?? Infinity);
  const row: WriteRow = {
    id: newId(now),
    state: asks ? "pending" : "approved",
    request: stringifyJson(request),
    caller: request.owner.caller,
    job_id: request.job?.id ?? null,
    sender: request.sender,
    joinable: fingerprint,
    call_digest: callDigest,
    created_at: now,
    due_at: now,
    deadline: Math.round(asks ? decideBy : now + use_seconds * 1000),
    ahead: request.turn ? 1 : 0,
    ...BLANK,
    ...(allowance && approvedBy(allowance, now)),
  };
  const write = Object.assign(withColumns(request, row), { draft: row }) as Write;
  if (allowance) await recordUse(tx, allowance, write, now);
  if (asks) {
    const deadline = rfc3339(write.deadline);
    tx.record({
      event: "approval.requested",
      ...about(write),
      rule: write.rule.index,
      deadline,
      content: contentOf(write),
    });
    tx.announce(topicOf(write.id));
    if (write.job) tx.announce(WAITS_TOPIC);
  }
  return { write, joined: false };
}

/** The time and 80 random bits. Ids that rise land on one page of their index, where random ones would each dirty another. */
const newId = (now: number) => Math.round(now).toString(16).padStart(12, "0") + drawRandom(10).toString("hex");

/** The call, as the log keeps it. */
export const contentOf = ({ call }: Write) => ({ arguments: call.args, _meta: call.meta, ...call.continuation });

const BLANK = {
  held_action: null,
  capability_hash: null,
  process: null,
  tries: 0,
  sends: 0,
  charged: 0,
  decided_by: null,
  decided_at: null,
  settled_by: null,
  answered_at: null,
  received_at: null,
  note: null,
  settle_note: null,
  reason: null,
  answer: null,
  allowance_id: null,
};

async function checkOpenLimit(tx: Tx, caller: string, limit: number): Promise<void> {
  const lastAllowed = await tx.db
    .selectFrom("writes")
    .select("state")
    .where("state", "=", "pending")
    .where("caller", "=", caller)
    .offset(limit - 1)
    .limit(1)
    .executeTakeFirst();
  if (!lastAllowed) return;
  const words = `This caller already has ${limit} requests waiting for a decision (limits.open_approvals). Nothing was changed; ask again once some are decided.`;
  throw new Refusal("limit_reached", "open_approvals", words);
}
