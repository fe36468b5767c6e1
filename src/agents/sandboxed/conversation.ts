// A session, for an agent that keeps no history from one job to the next: it is told the earlier turns with its task.
import type { Turn } from "../../jobs/agent-runtime.ts";
import type { Answer } from "./program.ts";

/** The task, after the latest turns that fit. A character for each token of the context leaves most of that for the work. */
export function withHistory(task: string, history: readonly Turn[], contextLength: number): string {
  if (history.length === 0) return task;
  const told = history.map((turn) => `<user>\n${turn.task}\n</user>\n<you>\n${turn.result}\n</you>\n`).join("");
  const start = told.length <= contextLength ? "" : "[Its start is left out.]\n";
  return `The conversation so far:\n${start}${told.slice(-contextLength).toWellFormed()}\nThe user now says:\n${task}`;
}

export const answerTo = (task: string, output: string): Answer => ({
  output,
  messages: [
    { role: "user", content: task },
    { role: "assistant", content: output },
  ],
  replaces: false,
});
