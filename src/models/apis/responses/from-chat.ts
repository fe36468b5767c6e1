import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import * as chat from "../chat-form.ts";
import { pick } from "../requests.ts";
import { FORMAT } from "./to-chat.ts";

const API = "responses";
const SAME = [
  ...["stream", "temperature", "top_p", "parallel_tool_calls", "service_tier", "metadata", "user"],
  ...["safety_identifier", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"],
];

export function fromChat(request: JsonObject): JsonObject {
  chat.refuseUntranslatable(request, API, ["stop"]);
  const { tools, tool_choice, reasoning_effort, response_format, verbosity } = request;
  const history = chat.withCallIds(objectsOf(request.messages), /^[\w-]{1,64}$/);
  const promptLength = chat.promptLengthOf(history);
  const prompt = history.slice(0, promptLength).map((message) => chat.textIn(message, "\n\n"));
  const { type, json_schema } = objectOf(response_format);
  const format = type ? { type, ...objectOf(json_schema) } : undefined;
  // It wants the word JSON in `input` before it writes an object, and does not look in `instructions`.
  const start = type === "json_object" ? 0 : promptLength;

  return {
    instructions: start > 0 ? prompt.join("\n\n") : undefined,
    input: history.slice(start).flatMap(itemsOf),
    tools: tools && objectsOf(tools).map(toolOf),
    tool_choice: choiceOf(tool_choice),
    reasoning: reasoning_effort ? { effort: reasoning_effort } : undefined,
    text: format || verbosity ? { format, verbosity } : undefined,
    // Nothing is left with the provider, so the reasoning has to come back to us.
    store: request.store === true,
    include: ["reasoning.encrypted_content"],
    ...pick(request, SAME),
  };
}

function choiceOf(choice: Json | undefined): Json | undefined {
  const { type, function: named, allowed_tools } = objectOf(choice);
  const { mode, tools } = objectOf(allowed_tools);
  if (allowed_tools) return { type, mode, tools: objectsOf(tools).map((tool) => choiceOf(tool) ?? null) };
  return named ? { type, ...pick(named, ["name"]) } : choice;
}

function toolOf(tool: JsonObject): JsonObject {
  const { name, description, parameters = { type: "object", properties: {} }, strict } = objectOf(tool.function);
  // Unless it is told otherwise, this API makes every argument a required one.
  return { type: "function", name, description, parameters, strict: strict === true };
}

function itemsOf(message: JsonObject): JsonObject[] {
  const { role, tool_call_id } = message;
  if (role === "assistant") return turnOf(message);
  const content = chat.partsOf(message).map(partOf);
  if (role !== "tool") return [{ type: "message", role, content }];
  const isText = content.every(({ type }) => type === "input_text");
  return [
    { type: "function_call_output", call_id: tool_call_id, output: isText ? chat.textIn(message, "\n\n") : content },
  ];
}

function turnOf(message: JsonObject): JsonObject[] {
  const calls = objectsOf(message.tool_calls).map(({ id, function: call }) => ({
    type: "function_call",
    call_id: id,
    ...pick(call, ["name", "arguments"]),
  }));
  const content = chat.textIn(message) || textOf(message.refusal);
  // OpenAI's reasoning models take a remark that has lost its phase for a final answer, and stop early.
  const isOpenAis = objectsOf(message.reasoning_details).some(({ format, data }) => format === FORMAT && data);
  const phase = isOpenAis && calls.length > 0 ? "commentary" : undefined;
  const said = content ? [{ type: "message", role: "assistant", content, phase }] : [];
  return chat.withReasoning([...said, ...calls], message, FORMAT, ({ id, data, summary, content: thoughts }) => ({
    type: "reasoning",
    id,
    summary: objectsOf(summary),
    content: objectsOf(thoughts).length > 0 ? thoughts : undefined,
    encrypted_content: data || undefined,
  }));
}

function partOf({ type, text, image_url, file }: JsonObject): JsonObject {
  if (type === "text") return { type: "input_text", text };
  if (type === "file") return { type: "input_file", ...pick(file, ["file_data", "filename"]) };
  if (type !== "image_url") throw chat.untranslatablePart(type, API);
  const { url = image_url, detail = "auto" } = objectOf(image_url);
  return { type: "input_image", image_url: url, detail };
}
