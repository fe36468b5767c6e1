import type { Context } from "../context.ts";
import type { CallAnswer, Grant } from "../core/index.ts";
import { msSince } from "../lib/async/index.ts";
import { merge } from "../lib/merge.ts";
import { waitFor } from "../store/wait-for.ts";
import { answerFor } from "./answers.ts";
import { readFreeze } from "./freeze.ts";
import { hasMoved, loadLatest } from "./load-write.ts";
import { topicOf } from "./moves.ts";
import { updateWrites } from "./rows.ts";
import { hasResult, isOpen, type Write } from "./write.ts";

export const waitMsOf = ({ settings }: Context, grant: Grant) =>
  (settings.current.callers.get(grant.owner.caller)?.limits.wait_seconds ?? 0) * 1000;

/** How long a lane holds a call: a job's until it ends, the standing lane's for `wait_seconds`. A direct caller is told at once. */
export function holdMsOf(context: Context, grant: Grant): number {
  if (grant.job) return Infinity;
  return grant.agent === null ? 0 : waitMsOf(context, grant);
}

/** Follows a write until `enough` says so, the time is up or the grant aborts, and returns it as it then stands. */
export async function watchWrite(
  context: Context,
  grant: Grant,
  write: Write,
  timeoutMs: number,
  enough: (write: Write) => boolean | Promise<boolean>,
): Promise<Write> {
  let latest = write;
  await waitFor(context, { topic: topicOf(write.id), signal: grant.signal, timeoutMs }, async () => {
    try {
      if (await hasMoved(context.store.read, latest)) latest = await loadLatest(context, latest);
      return (await enough(latest)) || undefined;
    } catch (err) {
      // The write outlasts a database that is briefly away, so its caller must not hear that nothing will come of it.
      context.logger.debug({ err, approval_id: write.id }, "Could not look at a write; will look again.");
      return undefined;
    }
  });
  return latest;
}

/**
 * Waits for a write to end. While it waits for a person, a thaw or a server, that is for `patienceMs`.
 * While it is on its way, an answer is near, and the caller's `wait_seconds` apply. Both count from `startedAt`.
 */
export async function awaitWrite(
  context: Context,
  grant: Grant,
  write: Write,
  holdMs: number,
  startedAt = context.clock.monotonic(),
): Promise<Write> {
  const { clock, store } = context;
  if (!isOpen(write)) return write;
  const leftOf = (ms: number) => ms - msSince(clock, startedAt);
  const held = await watchWrite(context, grant, write, leftOf(holdMs), (latest) => !isOpen(latest));
  if (!isOpen(held)) return held;
  return watchWrite(context, grant, held, leftOf(waitMsOf(context, grant)), async (latest) => {
    if (latest.state !== "approved") return latest.state !== "dispatching";
    return (
      latest.sender !== "gateway" ||
      (latest.sends === 0 && latest.reason !== null && latest.reason !== "action_in_progress") ||
      (await readFreeze(store.read)) !== undefined
    );
  });
}

/** The answer for a write. Once its result has reached the one who asked, the same call is a new write. */
export function collect(
  { log, clock }: Context,
  grant: Grant,
  write: Write,
  answer: CallAnswer = answerFor(write),
): CallAnswer {
  if (!hasResult(write) || !write.joinable || grant.job?.id !== write.job?.id) return answer;
  // Only the id, or the whole write would stay on the heap until a slow client had read its answer.
  const { id } = write;
  const onDelivered = () => {
    const received = { joinable: null, received_at: Math.round(clock.now()) };
    // If this is lost, the same call gets the same result once more, which is the safe side.
    log.commitWithNext((tx) => updateWrites(tx.db, received, { id })).catch(() => {});
  };
  return merge(answer, { onDelivered }) as CallAnswer;
}
