import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import type { TurnHandler, WrittenCall } from "../agent-api.ts";
import { CallJoiner } from "../join-calls.ts";

/**
 * Text streams on, and tool calls are held until the reply is whole and paid for. A stream that
 * breaks off throws before any call has been passed on. Signed reasoning stays with us.
 */
export async function* rewriteStream(
  chunks: AsyncIterable<JsonObject>,
  handler: TurnHandler,
): AsyncIterable<JsonObject> {
  const pieces: JsonObject[] = [];
  let text = "";
  let finish: Json | undefined;
  let usage: Json | undefined;
  let envelope: JsonObject = {};
  const chunkOf = (delta: JsonObject, finish_reason: Json = null) => ({
    ...envelope,
    choices: [{ index: 0, delta, finish_reason }],
  });

  for await (const { choices, usage: used, ...rest } of chunks) {
    const [choice = {}] = objectsOf(choices);
    const { tool_calls, function_call: _, reasoning_details, ...delta } = objectOf(choice.delta);
    envelope = rest;
    usage = used ?? usage;
    finish = choice.finish_reason ?? finish;
    pieces.push(...objectsOf(tool_calls));
    text += textOf(delta.content);
    handler.onText(textOf(delta.content));
    if (Object.keys(delta).length > 0) yield chunkOf(delta);
  }

  const calls = await handler.onTurn({ text, calls: gatherCalls(pieces), cutShort: finish === "length" });
  if (calls.length > 0) yield chunkOf({ tool_calls: calls.map((call, index) => ({ index, ...asToolCall(call) })) });
  yield chunkOf({}, finishReason(finish, calls));
  if (usage) yield { ...envelope, choices: [], usage };
}

/** The same for a reply that does not stream. */
export async function rewriteWhole(body: JsonObject, handler: TurnHandler): Promise<JsonObject> {
  const [choice = {}] = objectsOf(body.choices);
  const { tool_calls, function_call: _, reasoning_details, ...message } = objectOf(choice.message);
  const text = textOf(message.content);
  handler.onText(text);
  const written = gatherCalls(objectsOf(tool_calls).map((call, index) => ({ ...call, index })));
  const calls = await handler.onTurn({ text, calls: written, cutShort: choice.finish_reason === "length" });
  const rewritten = calls.length > 0 ? { ...message, tool_calls: calls.map(asToolCall) } : message;
  return {
    ...body,
    choices: [{ index: 0, message: rewritten, finish_reason: finishReason(choice.finish_reason, calls) }],
  };
}

const asToolCall = ({ id, name, input }: WrittenCall) => ({
  id,
  type: "function",
  function: { name, arguments: input },
});

function finishReason(given: Json | undefined, calls: readonly WrittenCall[]): Json {
  if (given === "length") return given;
  if (calls.length > 0) return "tool_calls";
  return !given || given === "tool_calls" || given === "function_call" ? "stop" : given;
}

/** An agent drops a repeated call within a turn, but would not know it under a second ticket. */
export function gatherCalls(pieces: readonly JsonObject[]): WrittenCall[] {
  const joiner = new CallJoiner();
  for (const piece of pieces) joiner.add(piece);
  const distinct = new Map<string, WrittenCall>();
  for (const { id, name, input: given } of joiner.calls) {
    const input = given.trim() === "" ? "{}" : given;
    const sameness = JSON.stringify([name, input]);
    if (!distinct.has(sameness)) distinct.set(sameness, { id, name, input });
  }
  return [...distinct.values()];
}
