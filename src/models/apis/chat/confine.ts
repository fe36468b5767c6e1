import { isJsonObject, type Json, type JsonObject, objectOf, textOf } from "../../../lib/json/index.ts";
import { INLINE_PICTURE, invalid, onlyTextAndPictures, pick, withLocalReferences } from "../requests.ts";

const FIELDS = [
  ...["stream", "max_tokens", "max_completion_tokens", "n", "stop", "seed", "reasoning_effort"],
  ...[
    "temperature",
    "top_p",
    "frequency_penalty",
    "presence_penalty",
    "logprobs",
    "top_logprobs",
    "parallel_tool_calls",
  ],
];
const OF_A_MESSAGE = ["role", "name", "tool_call_id", "reasoning_content"];
const OF_A_FUNCTION = ["name", "description", "parameters", "strict"];
const OF_A_FORMAT = ["name", "description", "schema", "strict"];

/** The request is built anew from what is listed here, so a field that a provider adds tomorrow does not pass. */
export function confineChatRequest(request: JsonObject): JsonObject {
  const { messages, tools, tool_choice, stream_options, response_format } = request;
  const named = { type: "function", function: pick(objectOf(tool_choice).function, ["name"]) };
  return {
    ...pick(request, FIELDS),
    messages: Array.isArray(messages) ? messages.map(confineMessage) : [],
    ...(Array.isArray(tools) && { tools: tools.map(confineTool) }),
    ...(tool_choice && { tool_choice: typeof tool_choice === "string" ? tool_choice : named }),
    ...(stream_options && { stream_options: pick(stream_options, ["include_usage"]) }),
    ...(response_format && { response_format: confineFormat(response_format) }),
  };
}

function confineMessage(message: Json): Json {
  if (!isJsonObject(message)) return null;
  const { content = null, tool_calls } = message;
  if (isJsonObject(content)) throw invalid("A message's `content` must be text, or a list of parts.");
  const confineCall = (call: Json) => ({
    ...pick(call, ["id"]),
    type: "function",
    function: pick(objectOf(call).function, ["name", "arguments"]),
  });
  return {
    ...pick(message, OF_A_MESSAGE),
    content: Array.isArray(content) ? content.map(confinePart) : content,
    ...(Array.isArray(tool_calls) && { tool_calls: tool_calls.map(confineCall) }),
  };
}

function confinePart(part: Json): Json {
  const { type, text, image_url } = objectOf(part);
  if (type === "text") return { type, text: textOf(text) };
  if (type === "image_url" && INLINE_PICTURE.test(textOf(objectOf(image_url).url)))
    return { type, image_url: pick(image_url, ["url", "detail"]) };
  throw onlyTextAndPictures();
}

function confineTool(tool: Json): Json {
  const { type, function: definition } = objectOf(tool);
  if (type !== "function") throw invalid("From a sandbox, each of `tools` must have the type `function`.");
  return { type, function: withLocalReferences(pick(definition, OF_A_FUNCTION)) };
}

function confineFormat(format: Json): Json {
  const { json_schema } = objectOf(format);
  return {
    ...pick(format, ["type"]),
    ...(json_schema && { json_schema: withLocalReferences(pick(json_schema, OF_A_FORMAT)) }),
  };
}
