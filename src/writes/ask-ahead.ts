import type { Context } from "../context.ts";
import { type Grant, Refusal } from "../core/index.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import { findCover } from "./allowances/cover.ts";
import { joinOrCreate } from "./join-or-create.ts";
import { withdraw } from "./moves.ts";
import { findWrite, saveDraft } from "./rows.ts";
import { isUnsent, type WriteRequest } from "./write.ts";

/** Withdraws what was asked for ahead, and has not been called. */
export type DropUncalled = () => void;

/**
 * Puts the requests of one model turn before a person together, though the agent may make its calls one by one.
 * None is sent until its own call comes and joins it, so they leave in the agent's order.
 */
export async function askAhead(parts: Context, grant: Grant, requests: readonly WriteRequest[]): Promise<DropUncalled> {
  const { log } = parts;
  const turn = drawRandom(6).toString("hex");
  const ids = await log.commit(async (tx) => {
    const made: string[] = [];
    for (const [place, request] of requests.entries()) {
      if (grant.signal.aborted || (await findCover(tx.db, request, parts))) continue;
      try {
        const { write, joined } = await joinOrCreate(tx, { ...request, turn: { id: turn, place } }, parts);
        if (!joined) made.push((await saveDraft(tx.db, write)).id);
      } catch (error) {
        // The call itself is told why.
        if (!(error instanceof Refusal)) throw error;
      }
    }
    return made;
  });

  return () => {
    if (grant.isInterrupted?.()) return;
    const dropping = log.commitWithRetry(async (tx) => {
      for (const id of ids) {
        const write = await findWrite(tx.db, "id", id);
        if (write?.isAhead && isUnsent(write)) await withdraw(tx, write, "no_longer_asked");
      }
    });
    // The job's end withdraws them too.
    dropping.catch(() => {});
  };
}
