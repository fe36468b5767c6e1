import type { BackendSettings } from "../../../config/schema/models.ts";
import type { Json, JsonObject } from "../../../lib/json/index.ts";
import { isJsonObject, objectOf, objectsOf, parseObject, textOf } from "../../../lib/json/index.ts";
import * as chat from "../chat-form.ts";
import { FORMAT } from "./to-chat.ts";

const API = "anthropic";
const MAX_CACHE_MARKS = 4;
const DATA_URL = /^data:([^;,]+)[^,]*;base64,/;
/** These think within a budget of tokens. Later ones take an effort. */
const TAKES_A_BUDGET = /claude-(3|(haiku|sonnet|opus)-4([-.][015])?(-\d{8})?$)/;
const BUDGETS: Readonly<Record<string, number>> = { minimal: 1024, low: 1024, medium: 4096 };
const CHOICES = new Map<Json | undefined, string>([
  ["required", "any"],
  ["none", "none"],
]);

export function fromChat(request: JsonObject, backend: BackendSettings): JsonObject {
  chat.refuseUntranslatable(request, API, []);
  if (objectOf(request.tool_choice).allowed_tools) throw chat.untranslatable("tool_choice.allowed_tools", API);
  const { stream, stop, temperature, top_p, cache_control } = request;
  const history = chat.withCallIds(objectsOf(request.messages), /^[\w-]{1,64}$/);
  const promptLength = chat.promptLengthOf(history);
  const { type: formatType, json_schema } = objectOf(request.response_format);
  const system = history.slice(0, promptLength).flatMap(blocksOf);
  if (formatType === "json_object")
    system.push({ type: "text", text: "Answer with one JSON object, and nothing else." });
  const messages = joinTurns(history.slice(promptLength).map(turnOf));
  const format = formatType === "json_schema" ? { type: formatType, schema: objectOf(json_schema).schema } : undefined;
  const { thinking, effort } = thinkingFor(textOf(request.reasoning_effort), backend.model);
  const hasTemperature = temperature !== undefined && temperature !== null;
  const stops = [stop ?? []].flat().filter((text) => textOf(text).trim() !== "");

  return {
    system: system.length > 0 ? system : undefined,
    messages,
    ...toolsOf(request, marksIn([...system, ...messages.flatMap(({ content }) => content)])),
    stream: stream || undefined,
    stop_sequences: stops.length > 0 ? stops : undefined,
    // Its scale ends at 1, and it takes only one of the two.
    temperature: hasTemperature ? (Number(JSON.stringify(temperature)) > 1 ? 1 : temperature) : undefined,
    top_p: hasTemperature ? undefined : (top_p ?? undefined),
    thinking,
    output_config: effort || format ? { effort, format } : undefined,
    cache_control,
  };
}

function thinkingFor(effort: string, model: string): { thinking?: JsonObject; effort?: string } {
  if (effort === "" || effort === "none") return {};
  if (TAKES_A_BUDGET.test(model)) return { thinking: { type: "enabled", budget_tokens: BUDGETS[effort] ?? 8192 } };
  return { thinking: { type: "adaptive" }, effort: effort === "minimal" ? "low" : effort };
}

const marksIn = (blocks: readonly JsonObject[]) =>
  blocks.map(({ cache_control }) => cache_control).filter(isJsonObject);

function toolsOf(
  { tools, tool_choice, parallel_tool_calls, cache_control }: JsonObject,
  marks: JsonObject[],
): JsonObject {
  const defined = objectsOf(tools).map((tool): JsonObject => {
    const { name, description, parameters, strict } = objectOf(tool.function);
    const input_schema = { type: "object", ...objectOf(parameters ?? { properties: {} }) };
    return {
      name,
      description: description || undefined,
      input_schema,
      strict: strict || undefined,
      cache_control: tool.cache_control,
    };
  });
  if (defined.length === 0) return {};
  // Tools come first in a prompt, so jobs whose system prompts differ still share them.
  if (marks[0] && marks.length + marksIn([...defined, { cache_control }]).length < MAX_CACHE_MARKS)
    defined.push({ ...defined.pop(), cache_control: marks[0] });

  const { name } = objectOf(objectOf(tool_choice).function);
  const type = name ? "tool" : (CHOICES.get(tool_choice) ?? "auto");
  const disable_parallel_tool_use = (parallel_tool_calls === false && type !== "none") || undefined;
  const isDefault = type === "auto" && !disable_parallel_tool_use;
  return { tools: defined, tool_choice: isDefault ? undefined : { type, name, disable_parallel_tool_use } };
}

type Turn = {
  readonly role: string;
  readonly content: JsonObject[];
};

function turnOf(message: JsonObject): Turn {
  const blocks = blocksOf(message);
  if (message.role === "assistant") {
    const said = [...blocks, ...objectsOf(message.tool_calls).map(toolUseOf)];
    return { role: "assistant", content: chat.withReasoning(said, message, FORMAT, thinkingOf) };
  }
  if (message.role !== "tool") return { role: "user", content: blocks };
  const result = {
    type: "tool_result",
    tool_use_id: message.tool_call_id,
    content: blocks.length > 0 ? blocks.map(({ cache_control: _, ...block }) => block) : undefined,
    cache_control: marksIn(blocks)[0],
  };
  return { role: "user", content: [result] };
}

/** Roles must take turns, no turn may be empty, and the results of all a turn's calls must open the next. */
function joinTurns(turns: readonly Turn[]): Turn[] {
  const joined: Turn[] = [];
  for (const turn of turns.filter(({ content }) => content.length > 0)) {
    const last = joined.at(-1);
    if (last?.role === turn.role) last.content.push(...turn.content);
    else joined.push(turn);
  }
  const isResult = ({ type }: JsonObject) => Number(type === "tool_result");
  for (const { content } of joined) content.sort((one, other) => isResult(other) - isResult(one));
  return joined;
}

function blocksOf(message: JsonObject): JsonObject[] {
  return chat.partsOf(message).flatMap(({ type, text, refusal, image_url, file, cache_control }): JsonObject[] => {
    if (type === "image_url")
      return [{ type: "image", source: sourceOf(objectOf(image_url).url ?? image_url), cache_control }];
    const document = objectOf(file).file_data;
    if (document) return [{ type: "document", source: sourceOf(document), cache_control }];
    if (type !== "text" && type !== "refusal") throw chat.untranslatablePart(type, API);
    // It refuses a block that is blank.
    return textOf(text ?? refusal).trim() === "" ? [] : [{ type: "text", text: text ?? refusal, cache_control }];
  });
}

function sourceOf(url: Json | undefined): JsonObject {
  const [start, media_type] = DATA_URL.exec(textOf(url)) ?? [];
  return start ? { type: "base64", media_type, data: textOf(url).slice(start.length) } : { type: "url", url };
}

function toolUseOf({ id, function: call }: JsonObject): JsonObject {
  const { name, arguments: given } = objectOf(call);
  const text = textOf(given).trim() || "{}";
  return { type: "tool_use", id, name, input: parseObject(text) ?? { unparsed: text } };
}

const thinkingOf = ({ type, text = "", signature, data }: JsonObject): JsonObject =>
  type === "reasoning.encrypted"
    ? { type: "redacted_thinking", data }
    : { type: "thinking", thinking: text, signature };
