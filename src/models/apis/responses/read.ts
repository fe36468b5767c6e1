import { type JsonObject, objectOf, objectsOf } from "../../../lib/json/index.ts";
import { BadAnswer, objectFrom, type Reading } from "../../read-answer.ts";
import type { Piece } from "../../split-secrets.ts";
import { readEvents } from "../read-events.ts";

function eventFrom(text: string, reading: Reading): JsonObject {
  const value = objectFrom(text, reading);
  const { error } = objectOf(value?.response ?? value);
  if (error || value?.type === "error" || value?.type === "response.failed")
    throw new BadAnswer("reported an error", { error: error || { code: value?.code, message: value?.message } });
  if (!value || !(value.type || Array.isArray(value.output)))
    throw new BadAnswer("sent something other than a response");
  return value;
}

export function responseFrom(text: string, reading: Reading): JsonObject {
  const value = eventFrom(text, reading);
  if (!Array.isArray(value.output)) throw new BadAnswer("sent something other than a response");
  return value;
}

export const isLast = ({ type }: JsonObject) => type === "response.completed" || type === "response.incomplete";

export const readResponseEvents = (body: AsyncIterable<Buffer>, reading: Reading) =>
  readEvents({ parse: eventFrom, piecesOf, isLast }, body, reading);

function* piecesOf(event: JsonObject): Generator<Piece> {
  if (typeof event.delta === "string")
    yield { run: `${event.type} ${event.output_index ?? event.item_id}`, parent: event, field: "delta" };
}

export function asEvents(response: JsonObject): JsonObject[] {
  const items = objectsOf(response.output).flatMap((item, output_index): JsonObject[] => {
    const parts = item.type === "message" ? objectsOf(item.content) : [];
    const texts = parts.flatMap((part, content_index) => {
      const at = { item_id: item.id, output_index, content_index };
      const field = part.type === "refusal" ? "refusal" : "text";
      return [
        { type: "response.content_part.added", ...at, part: { ...part, [field]: "" } },
        { type: `response.${part.type}.delta`, ...at, delta: part[field] },
      ];
    });
    return [
      { type: "response.output_item.added", output_index, item: parts.length > 0 ? { ...item, content: [] } : item },
      ...texts,
      { type: "response.output_item.done", output_index, item },
    ];
  });
  const events = [
    { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
    ...items,
    { type: response.status === "incomplete" ? "response.incomplete" : "response.completed", response },
  ];
  return events.map((event, sequence_number) => ({ ...event, sequence_number }));
}
