import { createInterface } from "node:readline";
import type { Child } from "./start-child.ts";

const KEPT_LINES = 8;
const LONGEST_LINE = 400;

/** Drains a child's stdout and stderr into `onLine`. Returns a getter for its last lines, which usually say why it failed. */
export function readLines({ process: child }: Child, onLine: (line: string) => void = () => {}): () => string[] {
  const last: string[] = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (whole) => {
      const line = whole.trim().slice(0, LONGEST_LINE);
      if (line === "") return;
      if (last.push(line) > KEPT_LINES) last.shift();
      onLine(line);
    });
  }
  return () => [...last];
}
