import { isJsonObject, type JsonObject, objectsOf, stringifyJson, textOf } from "../../../lib/json/index.ts";
import { BadAnswer, objectFrom, type Reading } from "../../read-answer.ts";
import type { Piece } from "../../split-secrets.ts";
import { readEvents } from "../read-events.ts";

function eventFrom(text: string, reading: Reading): JsonObject {
  const value = objectFrom(text, reading);
  if (value?.error) throw new BadAnswer("reported an error", value);
  if (typeof value?.type !== "string") throw new BadAnswer("sent something other than a message");
  return value;
}

export function messageFrom(text: string, reading: Reading): JsonObject {
  const value = eventFrom(text, reading);
  if (!Array.isArray(value.content)) throw new BadAnswer("sent something other than a message");
  return value;
}

export const readMessageEvents = (body: AsyncIterable<Buffer>, reading: Reading) =>
  readEvents({ parse: eventFrom, piecesOf, isLast: ({ type }) => type === "message_stop" }, body, reading);

function* piecesOf({ index, delta: parent }: JsonObject): Generator<Piece> {
  if (!isJsonObject(parent)) return;
  for (const field of ["text", "thinking", "partial_json"])
    if (typeof parent[field] === "string") yield { run: `${index}`, parent, field };
}

export function asEvents(message: JsonObject): JsonObject[] {
  const { content, stop_reason, stop_sequence, usage } = message;
  const blocks = objectsOf(content).flatMap((block, index) => {
    const { empty, delta } = splitBlock(block);
    return [
      { type: "content_block_start", index, content_block: { ...block, ...empty } },
      ...(delta ? [{ type: "content_block_delta", index, delta }] : []),
      { type: "content_block_stop", index },
    ];
  });
  return [
    { type: "message_start", message: { ...message, content: [], stop_reason: null } },
    ...blocks,
    { type: "message_delta", delta: { stop_reason, stop_sequence }, usage },
    { type: "message_stop" },
  ];
}

function splitBlock({ type, text, thinking, input }: JsonObject): { empty?: JsonObject; delta?: JsonObject } {
  if (type === "text") return { empty: { text: "" }, delta: { type: "text_delta", text: textOf(text) } };
  if (type === "thinking")
    return { empty: { thinking: "" }, delta: { type: "thinking_delta", thinking: textOf(thinking) } };
  if (type !== "tool_use") return {};
  return { empty: { input: {} }, delta: { type: "input_json_delta", partial_json: stringifyJson(input ?? {}) } };
}
