import { randomBytes } from "node:crypto";
import { type Json, type JsonObject, objectOf, objectsOf, stringifyJson, textOf } from "../../../lib/json/index.ts";
import type { TurnHandler, WrittenCall } from "../api.ts";

/**
 * Text streams on, and tool calls are held until the reply is whole and paid for. A stream that
 * breaks off throws before any call has been passed on.
 */
export async function* rewriteStream(
  chunks: AsyncIterable<JsonObject>,
  handler: TurnHandler,
): AsyncIterable<JsonObject> {
  const pieces: JsonObject[] = [];
  let text = "";
  let reasoning = "";
  let finish: Json | undefined;
  let usage: Json | undefined;
  let envelope: JsonObject = {};
  const chunkOf = (delta: JsonObject, finish_reason: Json = null) => ({
    ...envelope,
    choices: [{ index: 0, delta, finish_reason }],
  });

  for await (const { choices, usage: used, ...rest } of chunks) {
    const [choice = {}] = objectsOf(choices);
    const { tool_calls, function_call: _, ...delta } = objectOf(choice.delta);
    envelope = rest;
    usage = used ?? usage;
    finish = choice.finish_reason ?? finish;
    pieces.push(...objectsOf(tool_calls));
    text += textOf(delta.content);
    reasoning += textOf(delta.reasoning_content);
    handler.onText(textOf(delta.content));
    if (Object.keys(delta).length > 0) yield chunkOf(delta);
  }

  const calls = await handler.onTurn({ text, reasoning, calls: gatherCalls(pieces), cutShort: finish === "length" });
  if (calls.length > 0) yield chunkOf({ tool_calls: calls.map((call, index) => ({ index, ...asToolCall(call) })) });
  yield chunkOf({}, finishReason(finish, calls));
  if (usage) yield { ...envelope, choices: [], usage };
}

/** The same for a reply that does not stream. */
export async function rewriteWhole(body: JsonObject, handler: TurnHandler): Promise<JsonObject> {
  const [choice = {}] = objectsOf(body.choices);
  const { tool_calls, function_call: _, ...message } = objectOf(choice.message);
  const text = textOf(message.content);
  handler.onText(text);
  const written = gatherCalls(objectsOf(tool_calls).map((call, index) => ({ ...call, index })));
  const reasoning = textOf(message.reasoning_content);
  const calls = await handler.onTurn({ text, reasoning, calls: written, cutShort: choice.finish_reason === "length" });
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

type Draft = { -readonly [Key in keyof WrittenCall]: WrittenCall[Key] };

/** Joins the `tool_calls` of a stream's deltas into whole calls, with distinct ids and no two alike. */
export function gatherCalls(pieces: readonly JsonObject[]): WrittenCall[] {
  const drafts: Draft[] = [];
  const byIndex = new Map<Json | undefined, Draft>();
  for (const piece of pieces) {
    const { name, arguments: input = "" } = objectOf(piece.function);
    const id = textOf(piece.id);
    let draft = byIndex.get(piece.index);
    // Some backends give every call index 0, or none, and only a new id shows where the next one starts.
    if (!draft || (id && draft.id && id !== draft.id && textOf(name))) {
      draft = { id, name: "", input: "", extra: undefined };
      drafts.push(draft);
      byIndex.set(piece.index, draft);
    }
    draft.id ||= id;
    // Some repeat the name in every piece, and some send it in parts.
    if (name !== draft.name) draft.name += textOf(name);
    draft.input += typeof input === "string" ? input : input === null ? "" : stringifyJson(input);
    draft.extra ??= piece.extra_content;
  }
  return distinct(drafts);
}

// An agent drops a repeated call within a turn, but would not know it under a second ticket.
function distinct(drafts: readonly Draft[]): WrittenCall[] {
  const seen = new Set<string>();
  const ids = new Set([""]);
  return drafts.flatMap((draft) => {
    const input = draft.input.trim() === "" ? "{}" : draft.input;
    const sameness = JSON.stringify([draft.name, input]);
    if (seen.has(sameness)) return [];
    const id = ids.has(draft.id) ? `call_${randomBytes(12).toString("hex")}` : draft.id;
    seen.add(sameness);
    ids.add(id);
    return { ...draft, id, input };
  });
}
