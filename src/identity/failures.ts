import type { EntryDraft } from "../audit/entry.ts";
import type { Context } from "../context.ts";
import { PropylonError } from "../core/index.ts";
import type { SignInRejection } from "./credential.ts";
import type { RequestHead } from "./identity.ts";

const WINDOW_MS = 60_000;
const GUESSES_PER_WINDOW = 60;
const MAX_PEERS = 10_000;

export type Failures = ReturnType<typeof trackFailures>;

/**
 * Throttles and records failed sign-ins. It sees a request only after its credential has failed, because behind a
 * tunnel everyone has the same address: a check that came first would let a stranger lock everybody out.
 * In a minute the log gets the first failure of each reason, and then one entry that counts the rest.
 */
export function trackFailures({ log, clock }: Context) {
  const guesses = new Map<string, number>();
  const unrecorded = new Map<string, number>();
  let cancelTimer: (() => void) | undefined;

  // An unwritable log has said so itself, and the request is refused either way.
  const record = (fields: Omit<EntryDraft, "event">) =>
    log.record({ ...fields, event: "sign_in.failed" }).catch(() => {});

  async function closeWindow(): Promise<void> {
    const repeats = [...unrecorded].filter(([, count]) => count > 0);
    cancelTimer?.();
    cancelTimer = undefined;
    guesses.clear();
    unrecorded.clear();
    if (repeats.length === 0) return;
    const count = repeats.reduce((sum, [, times]) => sum + times, 0);
    await record({ reason: "repeated", count, reasons: Object.fromEntries(repeats) });
  }

  function isThrottled(peer: string): boolean {
    const count = (guesses.get(peer) ?? (guesses.size < MAX_PEERS ? 0 : GUESSES_PER_WINDOW)) + 1;
    if (count <= GUESSES_PER_WINDOW) guesses.set(peer, count);
    return count > GUESSES_PER_WINDOW;
  }

  return {
    /** Notes a failure, and gives the error to answer it with. */
    async refuse(
      request: Pick<RequestHead, "socket">,
      { reason, message, guess }: SignInRejection,
    ): Promise<PropylonError> {
      cancelTimer ??= clock.after(WINDOW_MS, closeWindow);
      const peer = request.socket.remoteAddress ?? "unknown";
      const repeats = unrecorded.get(reason);
      unrecorded.set(reason, repeats === undefined ? 0 : repeats + 1);
      if (repeats === undefined) await record({ reason, peer, count: 1 });
      if (!guess || !isThrottled(peer)) return new PropylonError("unauthorized", message);
      return new PropylonError(
        "limit_reached",
        `${message} More than ${GUESSES_PER_WINDOW} sign-ins from this address failed within a minute. A valid credential still works.`,
      );
    },

    stop: closeWindow,
  };
}
