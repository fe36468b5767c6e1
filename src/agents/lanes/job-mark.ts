import type { JsonObject } from "../../lib/json/index.ts";
import { AGENT_API } from "../../models/apis/index.ts";

const MARK = /\n{0,2}\[propylon-job ([\w-]+)\]/g;

/** A run's instructions, with a mark that Hermes repeats in every main model call, and in none of a subagent's. */
export const markInstructions = (instructions: string, jobId: string) =>
  `${withoutMarks(instructions)}\n\n[propylon-job ${jobId}]`.trimStart();

export const withoutMarks = (text: string) => text.replace(MARK, "");

/** The jobs that a model request says it belongs to. Only a system prompt counts: a task or a result may quote anything. */
export function jobsNamedIn(request: JsonObject): string[] {
  return AGENT_API.systemTextsIn(request).flatMap((text) => [...text.matchAll(MARK)].map(([, id = ""]) => id));
}
