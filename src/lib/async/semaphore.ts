import { HEAP_BYTES } from "../process/heap.ts";
import { deferred } from "./promises.ts";

/** The large messages of one semaphore may together hold this many times the limit on one. */
export const AT_ONCE = 4;

/** But no more than this, since a message is on the heap several times over. */
const MAX_BYTES = HEAP_BYTES / 8;

export interface Permit {
  /** Resolves once there is memory for the message. If the permit is released first, it never does. */
  readonly granted: Promise<void>;
  /** Gives back what a message of unknown length did not need. */
  shrink(bytes: number): void;
  release(): void;
}

/** Asks for memory for a message of at most `bytes`, under a limit of `maxBytes` on one. */
export type Semaphore = (bytes: number, maxBytes: number) => Permit;

/**
 * Admits large messages as memory frees up, in the order in which they came. Without it, one caller or one server could end the
 * process with messages that are each within the limit.
 */
export function createSemaphore(): Semaphore {
  /** Each tries to enter, and says whether it did. */
  const waiting = new Set<() => boolean>();
  let held = 0;

  function letIn(): void {
    for (const enter of waiting) if (!enter()) break;
  }

  return (bytes, maxBytes) => {
    const granted = deferred<void>();
    let mine = 0;

    function enter(): boolean {
      if (held > 0 && held + bytes > Math.min(AT_ONCE * maxBytes, MAX_BYTES)) return false;
      waiting.delete(enter);
      mine = bytes;
      held += mine;
      granted.resolve();
      return true;
    }

    function shrink(needed: number): void {
      const spare = Math.max(0, mine - needed);
      mine -= spare;
      held -= spare;
      letIn();
    }

    waiting.add(enter);
    letIn();
    return {
      granted: granted.promise,
      shrink,
      release() {
        waiting.delete(enter);
        shrink(0);
      },
    };
  };
}
