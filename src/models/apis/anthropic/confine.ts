import type { IncomingHttpHeaders } from "node:http";
import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import { INLINE_PICTURE, invalid, onlyTextAndPictures, pick, withLocalReferences } from "../requests.ts";

const FIELDS = ["stream", "max_tokens", "stop_sequences", "temperature", "top_p", "top_k"];
/** The fields that pass, by a block's type. */
const BLOCKS = new Map([
  ["text", ["text"]],
  ["thinking", ["thinking", "signature"]],
  ["redacted_thinking", ["data"]],
  ["tool_use", ["id", "name", "input"]],
  ["tool_result", ["tool_use_id", "is_error"]],
  ["image", []],
]);

const BETAS =
  /\b(interleaved-thinking|fine-grained-tool-streaming|prompt-caching|extended-cache-ttl|structured-outputs|effort)-[\d-]+/g;

export const confineMessagesHeaders = (headers: IncomingHttpHeaders): IncomingHttpHeaders => ({
  "anthropic-beta": String(headers["anthropic-beta"]).match(BETAS)?.join(),
});

/** The request is built anew from what is listed here, so a field that a provider adds tomorrow does not pass. */
export function confineMessagesRequest(request: JsonObject): JsonObject {
  const { system, messages, tools, tool_choice, thinking, output_config } = request;
  const { effort, format } = objectOf(output_config);
  return {
    ...pick(request, FIELDS),
    ...cacheMarkOf(request),
    ...(system && { system: confineContent(system) }),
    messages: objectsOf(messages).map(({ role, content }) => ({ role, content: confineContent(content) })),
    ...(Array.isArray(tools) && { tools: objectsOf(tools).map(confineTool) }),
    ...(tool_choice && { tool_choice: pick(tool_choice, ["type", "name", "disable_parallel_tool_use"]) }),
    ...(thinking && { thinking: pick(thinking, ["type", "budget_tokens", "display"]) }),
    ...(output_config && {
      output_config: { effort, format: format ? withLocalReferences(pick(format, ["type", "schema"])) : undefined },
    }),
  };
}

const cacheMarkOf = ({ cache_control }: JsonObject) =>
  cache_control ? { cache_control: pick(cache_control, ["type", "ttl"]) } : {};

const confineContent = (content: Json | undefined): Json =>
  Array.isArray(content) ? objectsOf(content).map(confineBlock) : textOf(content);

function confineBlock(block: JsonObject): Json {
  const fields = BLOCKS.get(textOf(block.type));
  if (!fields) throw onlyTextAndPictures();
  const confined = { ...pick(block, ["type", ...fields]), ...cacheMarkOf(block) };
  if (block.type === "tool_result") return { ...confined, content: confineContent(block.content) };
  if (block.type !== "image") return confined;
  const source = pick(block.source, ["type", "media_type", "data"]);
  if (!INLINE_PICTURE.test(`data:${textOf(source.media_type)};${textOf(source.type)},`)) throw onlyTextAndPictures();
  return { ...confined, source };
}

function confineTool(tool: JsonObject): Json {
  if ((tool.type ?? "custom") !== "custom")
    throw invalid("From a sandbox, each of `tools` must have the type `custom`.");
  return withLocalReferences({
    ...pick(tool, ["name", "description", "input_schema", "strict"]),
    ...cacheMarkOf(tool),
  });
}
