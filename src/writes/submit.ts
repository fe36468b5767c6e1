import type { Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import type { CallAnswer, Grant, Listeners, Refusal, Refuser, Tool } from "../core/index.ts";
import { stoppedRefusal } from "../core/index.ts";
import { msSince, within } from "../lib/async/index.ts";
import { wasReceivedBy } from "../store/was-received.ts";
import { answerFor, answerForHolder, replayOf } from "./answers.ts";
import { awaitWrite, collect, holdMsOf, waitMsOf, watchWrite } from "./await-write.ts";
import { redeem } from "./capability.ts";
import { joinOrCreate } from "./join-or-create.ts";
import { loadLatest } from "./load-write.ts";
import { WAITS_TOPIC, withdraw } from "./moves.ts";
import { findWrite, saveDraft, updateWrites } from "./rows.ts";
import type { Sender } from "./sender.ts";
import { hasResult, isOpen, isUnsent, type Write, type WriteRequest } from "./write.ts";

/** Even with `wait_seconds: 0`, a quick write answers with its result. No client gives up sooner than this. */
const MIN_SEND_WAIT_MS = 1000;

type Parts = Context & { sender: Sender; refuse: Refuser };

export interface Asked {
  readonly grant: Grant;
  readonly tool: Tool;
  readonly request: WriteRequest;
  readonly capability?: string;
  readonly listeners?: Listeners;
}

/** The last four steps for a write: approval, budget, dispatch, record. */
export async function write(parts: Parts, asked: Asked): Promise<CallAnswer> {
  const { grant, tool, capability, listeners } = asked;
  const [cameAt, startedAt] = [parts.clock.now(), parts.clock.monotonic()];
  let entered = await enter(parts, asked);
  // A job's calls all come to one replica.
  if (
    hasResult(entered.write) &&
    !entered.claimed &&
    !grant.job &&
    (await wasReceivedBy(parts.store, "writes", entered.write.id, cameAt))
  )
    entered = await enter(parts, asked);
  if (!entered.claimed && !isOpen(entered.write)) {
    // It met a write that had ended, so nothing else would put this attempt on record.
    const ended = await loadLatest(parts, entered.write);
    const answer = collect(parts, grant, ended, replayOf(ended));
    if (answer.kind === "refusal") await parts.refuse(grant, tool.name, answer.refusal, asked.request.call.args);
    return answer;
  }

  let current = entered.write;
  if (entered.claimed && current.state === "dispatching") {
    const sending = parts.sender.send(current, tool, listeners);
    // A client that timed out would ask again without the id. Told it in time, it joins this write.
    const waitMs = Math.max(MIN_SEND_WAIT_MS, waitMsOf(parts, grant)) - msSince(parts.clock, startedAt);
    const sent = await (grant.job ? sending : within(parts.clock, waitMs, sending));
    if (!sent) {
      const background = sending.catch((err) =>
        parts.logger.error({ err, approval_id: current.id }, "Could not record how a write ended."),
      );
      return { ...answerFor(current), background };
    }
    current = sent;
  }
  if (capability !== undefined && entered.claimed) return collect(parts, grant, current, answerForHolder(current));

  if (current.outlivesJob) return answerFor(current);
  const ended = await awaitWrite(parts, grant, current, holdMsOf(parts, grant), startedAt);
  return collect(
    parts,
    grant,
    grant.job && grant.signal.aborted ? await giveUp(parts, grant, ended, "job_ended") : ended,
  );
}

/** The same steps for a tool that the agent runs by itself. Null: it may, this once. */
export async function release(parts: Parts, asked: Asked, holdMs: number): Promise<Refusal | null> {
  const { log, clock, sender } = parts;
  const { grant, tool } = asked;
  const until = clock.monotonic() + holdMs;
  let { write, claimed } = await enter(parts, asked);
  if (hasResult(write)) write = await loadLatest(parts, write);

  while (isOpen(write) && !grant.signal.aborted && clock.monotonic() < until) {
    // One that was claimed and is still approved waits for a thaw, so it is tried again after a pause.
    const pause = write.state === "approved" ? 1000 : Infinity;
    const { state } = write;
    await watchWrite(
      parts,
      grant,
      write,
      Math.min(pause, until - clock.monotonic()),
      (latest) => latest.state !== state,
    );
    ({ write, claimed } = await log.commit(async (tx) => {
      const latest = (await findWrite(tx.db, "id", write.id)) ?? write;
      const mine = latest.state === "approved" && !grant.signal.aborted;
      return { write: mine ? await sender.claim(tx, latest, tool) : latest, claimed: mine };
    }));
  }
  if (claimed && write.state === "released") return null;

  const answer = collect(
    parts,
    grant,
    grant.signal.aborted ? await giveUp(parts, grant, write, "no_longer_asked") : write,
  );
  answer.onDelivered?.();
  if (answer.kind !== "refusal") throw new Error(`Write ${write.id} is the agent's to run, and has a result.`);
  return answer.refusal;
}

/** One commit that finds or makes the record and, where it is this call's to send, claims it. */
function enter(parts: Parts, { grant, tool, request, capability }: Asked): Promise<{ write: Write; claimed: boolean }> {
  const { log, clock, settings, sender } = parts;
  return log.commit(async (tx) => {
    if (grant.signal.aborted) throw stoppedRefusal();
    const { write: found, joined } =
      capability === undefined
        ? await joinOrCreate(tx, request, parts)
        : { write: await redeem(tx, capability, request, settings.current, clock.now()), joined: true };
    const write = found.isAhead ? await arrive(tx, found, parts) : found;
    const isFirst = !joined || found.isAhead;
    const mine = write.sender === "gateway" ? isFirst : write.sender === "agent" || capability !== undefined;
    const claimed = mine && write.state === "approved";
    return { write: await (claimed ? sender.claim(tx, write, tool) : saveDraft(tx.db, write)), claimed };
  });
}

/** The call has come for which a write was asked ahead. */
async function arrive(tx: Tx, write: Write, { clock, settings }: Parts): Promise<Write> {
  const useBy = Math.round(clock.now() + settings.current.approvals.use_seconds * 1000);
  const deadline = write.state === "approved" ? useBy : write.deadline;
  await updateWrites(tx.db, { ahead: 0, deadline }, { id: write.id });
  if (write.state === "pending") tx.announce(WAITS_TOPIC);
  return { ...write, isAhead: false, deadline };
}

async function giveUp({ log }: Parts, grant: Grant, write: Write, reason: string): Promise<Write> {
  if (!isOpen(write) || grant.isInterrupted?.()) return write;
  const withdrawing = log.commitWithRetry(async (tx) => {
    const latest = (await findWrite(tx.db, "id", write.id)) ?? write;
    // Another replica may have taken this one for dead, and handed the request on.
    return isUnsent(latest) && latest.job?.id === grant.job?.id ? withdraw(tx, latest, reason) : latest;
  });
  return log.failure ? write : withdrawing;
}
