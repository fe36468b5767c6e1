import type { JsonObject } from "../../../lib/json/index.ts";
import { isJsonObject, mapText, objectOf, objectsOf } from "../../../lib/json/index.ts";
import type { ModelApi, ModelRequest } from "../api.ts";
import { promptLengthOf } from "../chat-form.ts";
import * as read from "../requests.ts";
import { sizeOfInput } from "../tokens.ts";
import { MAX_CHOICES } from "../transcript.ts";
import { shapeFor } from "./shape.ts";

const REWRITTEN = ["model", "messages", "stream_options", ...read.LIMIT_FIELDS];

export function parseChatRequest(body: JsonObject, redact: (text: string) => string): Omit<ModelRequest, "api"> {
  const { tools } = body;
  const messages = read.objectsIn(body, "messages");
  const stream = read.isStreamed(body);
  const choices = read.countIn(body, "n") ?? 1;
  if (choices > MAX_CHOICES) throw read.invalid(`\`n\` must be at most ${MAX_CHOICES}.`);
  read.refuseUnmetered(body);
  if (objectsOf(tools).some(({ type }) => type !== "function" && type !== "custom")) throw read.hostedTool();
  const parts = messages.flatMap(({ content }) => objectsOf(content));
  if (parts.some(({ file }) => file && !read.isInline(objectOf(file).file_data))) throw read.unsizedFile();

  // Backends refuse an empty list of tools, and a choice among none.
  const idle = Array.isArray(tools) && tools.length === 0 ? ["tools", "tool_choice", "parallel_tool_calls"] : [];
  const fields = read.omit(body, [...REWRITTEN, ...idle]);
  const options = isJsonObject(body.stream_options) ? body.stream_options : {};
  const stream_options = stream ? { ...options, include_usage: true } : undefined;
  const sent = mapText({ messages, ...fields, stream_options }, redact);
  const { messages: history, ...others } = sent;

  return {
    messages,
    promptLength: promptLengthOf(messages),
    fields,
    stream,
    // We always ask for usage. A client that did not would stumble over a chunk with no choices.
    wants: (chunk) => options.include_usage === true || !chunk.usage || objectsOf(chunk.choices).length > 0,
    choices,
    maxTokens: read.limitIn(body),
    limitField: body.max_completion_tokens && !body.max_tokens ? "max_completion_tokens" : "max_tokens",
    input: sizeOfInput(history, objectOf(others)),
    asksLongCache: read.asksLongCache(body),
    bodyFor: (target) => target.api.fromChat(shapeFor(target, sent), target.backend),
  };
}

/** OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor. */
export const withChatLimit: ModelApi["withLimit"] = (request, limit, { backend, habits }, { limitField }) => {
  const needed = habits.quirks.includes("max_completion_tokens") ? "max_completion_tokens" : undefined;
  return { [backend.max_tokens_field ?? needed ?? limitField ?? "max_tokens"]: limit, ...request };
};
