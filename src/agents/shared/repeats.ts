import { hash } from "node:crypto";
import { parseObject, sortedJson } from "../../lib/json/index.ts";
import type { AnsweredCall, WrittenCall } from "../../models/apis/agent-api.ts";

const TOLD_AT = 3;
const STOPPED_AT = 5;

/** One of our tools has failed or was refused. Hermes has quoted that as JSON, behind the notice of a replay if there is one. */
const OURS_FAILED =
  /^(?:<untrusted_tool_result[^{]*)?\{"result": "(?:\[[^\]]*\]\\n)?(?:The tool failed: |\{\\"status\\":\\"\w+\\",\\"reason\\":.*\\"next_step\\":)/s;
/** The same, as an agent that does not wrap a result shows it. A refusal is caught below. */
const PLAINLY_FAILED = /^(?:\[[^\]]*\]\n)?The tool failed: /;
/** One of the agent's own has. In its output a quote is escaped, so that cannot pass for these. */
const OWN_FAILED = /^\{.*?(?:"exit_code": -?[1-9]|"error": "[^"]|"success": false|"next_step":")/s;

export interface Repeats {
  /** What the model is to read after a call's result, by the call's id. */
  readonly notes: ReadonlyMap<string, string>;
  /** Why the job must end, if the model makes this call yet again. */
  whyStop(call: WrittenCall): string | undefined;
}

/**
 * Finds where a model goes round in circles: it makes the same write, or the same call that fails, with nothing new
 * learnt in between. A read that works may be polled for ever. All of it follows from the history, so each subagent has
 * its own count, and a note stands in the same place in every later request.
 */
export function findRepeats(history: readonly AnsweredCall[], isWrite: (tool: string) => boolean): Repeats {
  const notes = new Map<string, string>();
  const counts = new Map<string, { times: number; failed: boolean; outcome: string }>();
  const seen = new Set<string>();
  let turn = history[0]?.turn;

  for (const call of history) {
    if (call.turn !== turn) counts.clear();
    turn = call.turn;
    const key = keyOf(call);
    const ownFailed = OWN_FAILED.test(call.result);
    const failed = ownFailed || OURS_FAILED.test(call.result) || PLAINLY_FAILED.test(call.result);
    // A command that fails in a new way may be a poll. Hermes can add a warning of its own after the result.
    const outcome = ownFailed ? (call.result.split("\n", 1)[0] ?? "") : String(failed);
    const times = counts.get(key)?.outcome === outcome ? (counts.get(key)?.times ?? 0) + 1 : 1;
    // A write may answer with a new id each time, so only its first is news.
    const news = isWrite(call.name) ? key : hash("sha256", key + call.result);
    if (!failed && !seen.has(news)) counts.clear();
    if (!failed) seen.add(news);
    if (failed || isWrite(call.name)) counts.set(key, { times, failed, outcome });
    else counts.delete(key);
    if (counts.has(key) && times >= TOLD_AT) notes.set(call.id, noteOn(times, failed));
  }
  if (history.at(-1)?.isPast) counts.clear();

  return {
    notes,
    whyStop(call) {
      const { times = 0, failed = false } = counts.get(keyOf(call)) ?? {};
      if (times + 1 < STOPPED_AT) return undefined;
      const what = failed ? `a call of ${call.name} that had failed` : `a write with ${call.name} that it had made`;
      return `The model was stopped for repeating ${what} ${times} times, with the same arguments, after it had been told not to.`;
    },
  };
}

const keyOf = ({ name, input }: WrittenCall) => hash("sha256", `${name} ${sortedJson(parseObject(input) ?? input)}`);

function noteOn(times: number, failed: boolean): string {
  const what = failed
    ? `This same call has now failed ${times} times. Do something else, or say what is in the way.`
    : `You have now made this same write ${times} times, and each one took effect. Go on with the task.`;
  return `[Propylon: ${what} If you repeat it, the job will be stopped.]`;
}
