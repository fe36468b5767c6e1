import type { ServerResponse } from "node:http";

/** A caller's large requests may together hold this many times the limit on one. */
const AT_ONCE = 4;

export interface Turn {
  /** Resolves once there is room for a body of this size. The room is kept until the response closes. */
  take(bytes: number, maxBytes: number): Promise<void>;
  /** Gives back what a body of unknown length did not need. */
  shrink(bytes: number): void;
}

interface Line {
  held: number;
  /** Each tries to enter, and says whether it did. */
  readonly waiting: Set<() => boolean>;
}

/**
 * Makes each caller's large requests take turns. A request is in memory several times over until it is answered, so
 * without this one caller could end the process with requests that are each within the limit.
 */
export function createTurns(): (caller: string, response: ServerResponse) => Turn {
  const lines = new Map<string, Line>();

  return (caller, response) => {
    const line = lines.get(caller) ?? { held: 0, waiting: new Set() };
    lines.set(caller, line);
    let mine = 0;

    function hold(bytes: number): void {
      line.held += bytes - mine;
      mine = bytes;
    }

    function shrink(bytes: number): void {
      hold(Math.min(bytes, mine));
      for (const enter of line.waiting) if (!enter()) break;
    }

    function take(bytes: number, maxBytes: number): Promise<void> {
      return new Promise((resolve) => {
        function enter(): boolean {
          if (line.held + bytes > AT_ONCE * maxBytes) return false;
          line.waiting.delete(enter);
          hold(bytes);
          resolve();
          return true;
        }
        // A response that has closed would never give its room back.
        if (response.destroyed) return;
        line.waiting.add(enter);
        response.once("close", () => {
          line.waiting.delete(enter);
          shrink(0);
        });
        shrink(0);
      });
    }

    return { take, shrink };
  };
}
