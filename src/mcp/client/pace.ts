import { createSemaphore, type Permit } from "../../lib/async/semaphore.ts";
import { SMALL_BYTES } from "../../lib/text/bytes.ts";

export interface Flow {
  pause(): void;
  resume(): void;
}

/**
 * Paces one stream, whose messages have at most `length` bytes if that is known. What it returns is told, after each
 * chunk, how much of an unfinished message is held, and 0 when the stream is over.
 */
export type Pace = (flow: Flow, length?: number) => (unfinished: number) => void;

/**
 * Queues one server's large messages. One is read only when memory is free, and keeps its permit until it is `recorded`: answers
 * that came faster than the log takes them would otherwise pile up in front of it.
 */
export function createPace(maxBytes: () => number, recorded: () => Promise<unknown>): Pace {
  const semaphore = createSemaphore();

  return (flow, length = Infinity) => {
    let permit: Permit | undefined;
    let before = 0;
    return (unfinished) => {
      if (permit && unfinished < before) {
        permit.shrink(before);
        recorded().then(permit.release, permit.release);
        permit = undefined;
      }
      before = unfinished;
      // Paused after its last byte, a body would be lost if the server then closed the connection.
      if (permit || unfinished <= SMALL_BYTES || unfinished >= length) return;
      flow.pause();
      permit = semaphore(Math.min(length, maxBytes()), maxBytes());
      void permit.granted.then(() => flow.resume());
    };
  };
}
