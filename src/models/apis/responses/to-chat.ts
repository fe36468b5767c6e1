import { type Json, type JsonObject, objectOf, objectsOf, stringifyJson, textOf } from "../../../lib/json/index.ts";
import { ChunkWriter } from "../chat-form.ts";
import { pick } from "../requests.ts";
import { BILL_FIELDS } from "../tokens.ts";
import { isLast } from "./read.ts";

export const FORMAT = "openai-responses-v1";

/** The field of a chat delta that each kind of event carries on. */
const TEXTS = new Map<Json | undefined, string>([
  ["response.output_text.delta", "content"],
  ["response.refusal.delta", "refusal"],
  ["response.reasoning_text.delta", "reasoning"],
  ["response.reasoning_summary_text.delta", "reasoning"],
]);

export function toChat(): (event: JsonObject) => JsonObject[] {
  const writer = new ChunkWriter();

  function endItem(key: Json | undefined, item: JsonObject, index: Json | undefined): JsonObject[] {
    const { type, id, summary, content, encrypted_content } = item;
    if (type === "message") return [];
    // Only the record sees a call of another kind, since a chat request has no tools but functions.
    if (type !== "reasoning") {
      const input = textOf(item.arguments ?? item.input ?? stringifyJson(item));
      return [...startItem(key, item), ...writer.endCall(key, input || "{}")];
    }
    // With neither, the backend would look for it among what it has stored.
    if (!encrypted_content && objectsOf(content).length === 0) return [];
    const detail = {
      type: "reasoning.encrypted",
      format: FORMAT,
      index,
      id,
      data: encrypted_content,
      summary,
      content,
    };
    return [writer.say({ reasoning_details: [detail] })];
  }

  const startItem = (key: Json | undefined, { type, call_id, name }: JsonObject) =>
    type === "message" || type === "reasoning" ? [] : writer.startCall(key, call_id, name ?? type);

  return (event) => {
    const { type, delta, output_index } = event;
    const field = TEXTS.get(type);
    if (field) return [writer.say({ [field]: delta })];
    const item = objectOf(event.item);
    // llama.cpp numbers no item, so there a call's input is taken from its last event.
    const key = output_index ?? item.call_id;
    if (type === "response.created") return [writer.start(objectOf(event.response))];
    if (type === "response.output_item.added") return startItem(key, item);
    if (type === "response.output_item.done") return endItem(key, item, output_index);
    if (!isLast(event)) return writer.addInput(key, textOf(delta));

    const { usage, incomplete_details } = objectOf(event.response);
    const isFiltered = objectOf(incomplete_details).reason === "content_filter";
    const reason = type === "response.incomplete" ? (isFiltered ? "content_filter" : "length") : undefined;
    return [writer.finish(reason), ...(usage ? [writer.usage(usageOf(objectOf(usage)))] : [])];
  };
}

const usageOf = (usage: JsonObject): JsonObject => ({
  prompt_tokens: usage.input_tokens,
  completion_tokens: usage.output_tokens,
  total_tokens: usage.total_tokens,
  prompt_tokens_details: usage.input_tokens_details,
  completion_tokens_details: usage.output_tokens_details,
  ...pick(usage, BILL_FIELDS),
});
