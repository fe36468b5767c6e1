import { createLine, type Turn } from "../../lib/async/semaphore.ts";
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
 * Makes one server's large messages take turns. One waits unread, and keeps its room until it is `recorded`: answers
 * that came faster than the log takes them would otherwise pile up in front of it.
 */
export function createPace(maxBytes: () => number, recorded: () => Promise<unknown>): Pace {
  const line = createLine();

  return (flow, length = Number.POSITIVE_INFINITY) => {
    let turn: Turn | undefined;
    let before = 0;
    return (unfinished) => {
      if (turn && unfinished < before) {
        turn.shrink(before);
        recorded().then(turn.leave, turn.leave);
        turn = undefined;
      }
      before = unfinished;
      // Paused after its last byte, a body would be lost if the server then closed the connection.
      if (turn || unfinished <= SMALL_BYTES || unfinished >= length) return;
      flow.pause();
      turn = line(Math.min(length, maxBytes()), maxBytes());
      void turn.come.then(() => flow.resume());
    };
  };
}
