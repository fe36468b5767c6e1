// A model whose server does not know its way of calling tools writes the call as its answer.
import { isJsonObject, objectOf, objectsOf, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";
import type { WrittenCall } from "../../models/apis/agent-api.ts";

const THINKING = /^\s*<think>.*?<\/think>/s;
const FENCED = /^```(?:json|tool_call)?\n([^`]*)```$/;
const OPENING = /^(?:<tool_call>|<function_call>|\[TOOL_CALLS\]|<\|python_tag\|>)/;
const TAGS = /<\/?(?:tool_call|function_call)>|\[TOOL_CALLS\]|<\|python_tag\|>/;
/** The end of an answer that closes with a call in some markup. */
const CLOSES_WITH_CALL = /(?:<\/(?:tool_call|function_call|function_calls|function|invoke)>|<｜tool▁calls▁end｜>)$/;

const CALL_ON_A_LINE =
  /^(?:<\w+>)?\[?\{\s*["'](?:name|tool)["']\s*:\s*["']([\w.-]+)["']\s*,\s*["'](?:arguments|parameters|args)["']\s*:/gm;
const ONLY_A_CALL = /^(?:\[(?=[\w.]+\()|\{\s*"name"\s*:\s*"(?=[\w.-]+"\s*\}$))([\w.-]+)/g;

/**
 * The calls, if the answer is nothing else, and names only tools that were offered. A call amid other words may be a
 * quotation, and must not run.
 */
export function callsInText(text: string, offered: readonly string[]): WrittenCall[] {
  const answer = text.replace(THINKING, "").trim();
  const parts = (FENCED.exec(answer)?.[1] ?? answer).split(TAGS).filter((part) => part.trim() !== "");
  const found = parts.flatMap((part) => [parseObject(`{"value":${part}}`)?.value ?? null].flat());
  const calls = objectsOf(found).flatMap((object) => {
    const { name, arguments: input, parameters } = isJsonObject(object.function) ? objectOf(object.function) : object;
    const args = input ?? parameters;
    const isCall = offered.includes(textOf(name)) && args !== undefined && object.description === undefined;
    return isCall ? { id: "", name: textOf(name), input: textOf(args) || stringifyJson(args) } : [];
  });
  const distinct = new Map(calls.map((call) => [`${call.name} ${call.input}`, call]));
  return calls.length === found.length ? [...distinct.values()] : [];
}

/**
 * Whether an answer with no call was meant as one all the same, in a form that cannot be run: in markup, on lines of its
 * own among other words, or as Python. One in a code block among other words is taken for an example.
 */
export function isBrokenCall(text: string, offered: readonly string[]): boolean {
  const answer = text.replace(THINKING, "").trim();
  const bare = FENCED.exec(answer)?.[1] ?? answer.replace(/^```.*?^```/gms, "");
  const matches = [...bare.matchAll(CALL_ON_A_LINE), ...bare.trim().matchAll(ONLY_A_CALL)];
  const isNamed = matches.some(([, name = ""]) => offered.includes(name.replace(/^(functions|tools)\./, "")));
  return isNamed || (offered.length > 0 && (OPENING.test(answer) || CLOSES_WITH_CALL.test(answer)));
}
