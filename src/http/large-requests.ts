import { createLine, type Line, type Turn } from "../lib/async/semaphore.ts";

/**
 * A line for each caller's large requests. One keeps its room until `serve` has ended, and not just while its client
 * stays: a write goes on without its client, and so does the memory that it takes.
 */
export function createTurns(): (caller: string, serve: (line: Line) => Promise<void>) => Promise<void> {
  const lines = new Map<string, Line>();

  return async (caller, serve) => {
    let turn: Turn | undefined;
    try {
      await serve((bytes, maxBytes) => {
        const line = lines.get(caller) ?? createLine();
        lines.set(caller, line);
        turn = line(bytes, maxBytes);
        return turn;
      });
    } finally {
      turn?.leave();
    }
  };
}
