import type { EntryDraft } from "../audit/entry.ts";
import type { Context } from "../context.ts";
import { PropylonError } from "../core/index.ts";
import { type Credential, fieldsOf, type SignInRejection } from "./credential.ts";
import type { RequestHead } from "./identity.ts";
import { type LastUse, refusalOf } from "./last-use.ts";

const WINDOW_MS = 60_000;
const GUESSES_PER_WINDOW = 60;
const MAX_PEERS = 10_000;

/** A minute's failures of one credential, or of all that are nobody's. */
interface Tally {
  readonly credential: Credential | undefined;
  /** By reason, how many came after the first. */
  readonly unrecorded: Map<string, number>;
}

export type Failures = ReturnType<typeof trackFailures>;

/**
 * Throttles and records failed sign-ins. It sees a request only after its credential has failed, because behind a
 * tunnel everyone has the same address: a check that came first would let a stranger lock everybody out.
 * In a minute the log gets the first failure of each reason, and then one entry that counts the rest. Each credential of
 * ours is counted apart, under its holder. That takes its secret, so a stranger cannot add entries without end.
 */
export function trackFailures({ log, clock }: Context, lastUse: LastUse) {
  const guesses = new Map<string, number>();
  const tallies = new Map<string | undefined, Tally>();
  let cancelTimer: (() => void) | undefined;

  // An unwritable log has said so itself, and the request is refused either way.
  const record = (credential: Credential | undefined, fields: Omit<EntryDraft, "event">) =>
    log.record({ ...fields, ...(credential && fieldsOf(credential)), event: "sign_in.failed" }).catch(() => {});

  async function recordRepeats({ credential, unrecorded }: Tally): Promise<void> {
    const repeats = [...unrecorded].filter(([, count]) => count > 0);
    if (repeats.length === 0) return;
    const count = repeats.reduce((sum, [, times]) => sum + times, 0);
    await record(credential, { reason: "repeated", count, reasons: Object.fromEntries(repeats) });
  }

  async function closeWindow(): Promise<void> {
    const ended = [...tallies.values()];
    cancelTimer?.();
    cancelTimer = undefined;
    guesses.clear();
    tallies.clear();
    await Promise.all(ended.map(recordRepeats));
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
      { reason, message, guess, credential }: SignInRejection,
    ): Promise<PropylonError> {
      cancelTimer ??= clock.after(WINDOW_MS, closeWindow);
      const peer = request.socket.remoteAddress ?? "unknown";
      if (credential) lastUse.note(refusalOf(credential.id));
      const unrecorded = tallies.get(credential?.id)?.unrecorded ?? new Map<string, number>();
      tallies.set(credential?.id, { credential, unrecorded });
      const repeats = unrecorded.get(reason);
      unrecorded.set(reason, repeats === undefined ? 0 : repeats + 1);
      if (repeats === undefined) await record(credential, { reason, peer, count: 1 });
      if (!guess || !isThrottled(peer)) return new PropylonError("unauthorized", message);
      return new PropylonError(
        "limit_reached",
        `${message} More than ${GUESSES_PER_WINDOW} sign-ins from this address failed within a minute. A valid credential still works.`,
      );
    },

    stop: closeWindow,
  };
}
