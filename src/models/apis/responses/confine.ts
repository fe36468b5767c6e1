import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import { INLINE_PICTURE, invalid, onlyTextAndPictures, pick, withLocalReferences } from "../requests.ts";

const FIELDS = ["stream", "max_output_tokens", "temperature", "top_p", "parallel_tool_calls", "prompt_cache_key"];
/** Passed on only to be refused: left out, the model would answer without the history that they name. */
const REFUSED = ["previous_response_id", "conversation", "prompt"];
/** The fields that pass, by an item's type. None has its `id`, by which a provider looks up what it has stored. */
const ITEMS = new Map([
  ["message", ["role", "phase"]],
  ["reasoning", ["encrypted_content"]],
  ["function_call", ["call_id", "name", "namespace", "arguments"]],
  ["function_call_output", ["call_id"]],
  ["custom_tool_call", ["call_id", "name", "namespace", "input"]],
  ["custom_tool_call_output", ["call_id"]],
]);
const TEXT = /^(input|output|summary|reasoning)_text$/;

/** The request is built anew from what is listed here, so a field that a provider adds tomorrow does not pass. */
export function confineResponsesRequest(request: JsonObject): JsonObject {
  const { input, instructions, tools, tool_choice, reasoning, text } = request;
  const { verbosity, format } = objectOf(text);
  const confinedFormat = withLocalReferences(pick(format, ["type", "name", "description", "schema", "strict"]));
  return {
    ...pick(request, [...FIELDS, ...REFUSED]),
    // Unless it is told not to, OpenAI stores the exchange.
    store: false,
    include: ["reasoning.encrypted_content"],
    instructions: textOf(instructions) || undefined,
    input: typeof input === "string" ? input : objectsOf(input).map(confineItem),
    ...(Array.isArray(tools) && { tools: objectsOf(tools).map(confineTool) }),
    ...(tool_choice && {
      tool_choice: typeof tool_choice === "string" ? tool_choice : confineTool(objectOf(tool_choice)),
    }),
    ...(reasoning && { reasoning: pick(reasoning, ["effort", "summary"]) }),
    ...(text && { text: { verbosity, format: format ? confinedFormat : undefined } }),
  };
}

function confineItem(item: JsonObject): Json {
  const type = textOf(item.type ?? (item.role && "message"));
  const fields = ITEMS.get(type);
  if (!fields)
    throw invalid(`From a sandbox, each item of \`input\` must have one of the types ${[...ITEMS.keys()].join(", ")}.`);
  const parts = Object.entries(pick(item, ["content", "output", "summary"])).flatMap(([name, value]) =>
    value === null ? [] : [[name, Array.isArray(value) ? objectsOf(value).map(confinePart) : textOf(value)]],
  );
  return { type, ...pick(item, fields), ...Object.fromEntries(parts) };
}

function confinePart({ type, text, refusal, image_url, detail }: JsonObject): Json {
  if (TEXT.test(textOf(type))) return { type, text: textOf(text) };
  if (type === "refusal") return { type, refusal: textOf(refusal) };
  if (type === "input_image" && INLINE_PICTURE.test(textOf(image_url))) return { type, image_url, detail };
  throw onlyTextAndPictures();
}

function confineTool(tool: JsonObject): Json {
  const { type, tools, format } = tool;
  if (type === "namespace")
    return { ...pick(tool, ["type", "name", "description"]), tools: objectsOf(tools).map(confineTool) };
  if (type !== "function" && type !== "custom")
    throw invalid("From a sandbox, each of `tools` must have the type `function`, `custom` or `namespace`.");
  return withLocalReferences({
    ...pick(tool, ["type", "name", "description", "parameters", "strict"]),
    ...(format && { format: pick(format, ["type", "syntax", "definition"]) }),
  });
}
