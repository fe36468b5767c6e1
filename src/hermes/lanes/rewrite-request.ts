import { objectOf, objectsOf, parseObject, textOf } from "../../json/shapes.ts";
import { type Json, type JsonObject, stringifyJson } from "../../json/value.ts";
import { ANY_LANE_TOOL, isLaneTool } from "./address.ts";
import { withoutMarks } from "./job-mark.ts";
import { withoutSteering } from "./result-text.ts";
import { withoutTickets } from "./tickets.ts";

/**
 * Steps 2 and 4 of a lane: the request as the model should see it, with `tools` (MCP definitions) in place of Hermes's
 * list, and a history that shows the calls it made and no trace of the lane. `steerable`: a person can send a message
 * in mid-turn, which Hermes appends to a tool's result.
 */
export function rewriteRequest(request: JsonObject, tools: readonly JsonObject[], steerable: boolean): JsonObject {
  // Only the first choice is checked, so no other may be asked for; nor may tools come in their older spelling.
  const { tools: _, tool_choice, parallel_tool_calls, n, functions, function_call, ...rest } = request;
  const messages = restoreHistory(objectsOf(request.messages), steerable);
  if (tools.length === 0) return { ...rest, messages };
  return {
    ...rest,
    messages,
    tools: tools.map(asFunction),
    tool_choice: typeof tool_choice === "string" ? tool_choice : undefined,
    parallel_tool_calls,
  };
}

function asFunction({ name, description, inputSchema }: JsonObject): JsonObject {
  // Several backends refuse an object schema that has no `properties`.
  const parameters = { type: "object", properties: {}, ...objectOf(inputSchema) };
  return { type: "function", function: { name, description, parameters } };
}

function restoreHistory(messages: readonly JsonObject[], steerable: boolean): JsonObject[] {
  const toolByCall = new Map<Json | undefined, string>();
  return messages.map((message) => {
    const calls = objectsOf(message.tool_calls).map(restoreCall);
    for (const call of calls) toolByCall.set(call.id, textOf(objectOf(call.function).name));
    const tool = toolByCall.get(message.tool_call_id) ?? "tool";
    const clean = (text: string) => {
      const plain = withoutMarks(withoutTickets(text)).replace(ANY_LANE_TOOL, () => tool);
      return message.role === "tool" && !steerable ? withoutSteering(plain) : plain;
    };
    const cleanFields = (fields: JsonObject) =>
      Object.fromEntries(
        Object.entries(fields).map(([key, value]) => [key, typeof value === "string" ? clean(value) : value]),
      );
    return {
      ...cleanFields(message),
      ...(Array.isArray(message.content) && { content: objectsOf(message.content).map(cleanFields) }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  });
}

/** Needs nothing but the call itself, so a conversation that outlives the gateway is still turned back. */
function restoreCall(call: JsonObject): JsonObject {
  const { name, arguments: text } = objectOf(call.function);
  if (!isLaneTool(textOf(name))) return call;
  const { tool, input } = parseObject(textOf(text)) ?? {};
  // Compression shortens a long input in mid-string, and backends refuse a history that holds invalid JSON.
  const args = parseObject(textOf(input)) ? input : stringifyJson({ unparsed: textOf(input) });
  return { ...call, function: { name: textOf(tool) || "unnamed", arguments: args } };
}
