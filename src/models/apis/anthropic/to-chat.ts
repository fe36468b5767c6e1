import { type Json, type JsonObject, objectOf, stringifyJson, textOf } from "../../../lib/json/index.ts";
import { ChunkWriter } from "../chat-form.ts";
import { pick } from "../requests.ts";
import { BILL_FIELDS, countOf } from "../tokens.ts";

export const FORMAT = "anthropic-claude-v1";

const FINISH_REASONS = new Map<Json | undefined, string>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["refusal", "content_filter"],
]);

export function toChat(): (event: JsonObject) => JsonObject[] {
  const writer = new ChunkWriter();
  /** The open blocks as they began, and of thinking also what has been added. */
  const blocks = new Map<Json | undefined, JsonObject>();
  let usage: JsonObject = {};

  /** The first event has the input, and the last the output. Either may leave the other's null. */
  function count(given: Json | undefined): JsonObject {
    usage = { ...usage, ...Object.fromEntries(Object.entries(objectOf(given)).filter(([, value]) => value !== null)) };
    return writer.usage(usageOf(usage));
  }

  function start(index: Json | undefined, block: JsonObject): JsonObject[] {
    blocks.set(index, block);
    if (block.type === "tool_use") return writer.startCall(index, block.id, block.name);
    return block.text ? [writer.say({ content: block.text })] : [];
  }

  function add(index: Json | undefined, { text, partial_json, thinking, signature }: JsonObject): JsonObject[] {
    if (text) return [writer.say({ content: text })];
    if (partial_json) return writer.addInput(index, textOf(partial_json));
    const block = blocks.get(index);
    if (block?.type !== "thinking") return [];
    blocks.set(index, {
      ...block,
      thinking: textOf(block.thinking) + textOf(thinking),
      signature: signature ?? block.signature,
    });
    return thinking ? [writer.say({ reasoning: thinking })] : [];
  }

  function stop(index: Json | undefined): JsonObject[] {
    const { type, input = {}, thinking, signature, data } = blocks.get(index) ?? {};
    const detail = (fields: JsonObject) => [writer.say({ reasoning_details: [{ ...fields, format: FORMAT, index }] })];
    blocks.delete(index);
    if (type === "thinking") return detail({ type: "reasoning.text", text: thinking, signature });
    if (type === "redacted_thinking") return detail({ type: "reasoning.encrypted", data });
    return type === "tool_use" ? writer.endCall(index, stringifyJson(input)) : [];
  }

  return (event) => {
    switch (event.type) {
      case "message_start":
        return [writer.start(objectOf(event.message)), count(objectOf(event.message).usage)];
      case "content_block_start":
        return start(event.index, objectOf(event.content_block));
      case "content_block_delta":
        return add(event.index, objectOf(event.delta));
      case "content_block_stop":
        return stop(event.index);
      case "message_delta":
        return [writer.finish(FINISH_REASONS.get(objectOf(event.delta).stop_reason)), count(event.usage)];
      default:
        return [];
    }
  };
}

/** Anthropic's `input_tokens` leaves out what was read from the cache and what was written to it. */
function usageOf(usage: JsonObject): JsonObject {
  const [fresh = 0, cached_tokens = 0, cache_write_tokens = 0, completion_tokens = 0] = [
    usage.input_tokens,
    usage.cache_read_input_tokens,
    usage.cache_creation_input_tokens,
    usage.output_tokens,
  ].map((tokens) => countOf(tokens));
  const prompt_tokens = fresh + cached_tokens + cache_write_tokens;
  const cache_write_1h_tokens = countOf(objectOf(usage.cache_creation).ephemeral_1h_input_tokens) || undefined;
  return {
    prompt_tokens,
    completion_tokens,
    total_tokens: prompt_tokens + completion_tokens,
    prompt_tokens_details: { cached_tokens, cache_write_tokens, cache_write_1h_tokens },
    ...pick(usage, BILL_FIELDS),
  };
}
