import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import type { AgentApi, AnsweredCall, RequestRewriting } from "../agent-api.ts";
import { isSystem, partsOf, textIn } from "../chat-form.ts";

export const toolsIn: AgentApi["toolsIn"] = (request) =>
  objectsOf(request.tools).flatMap((tool) => {
    const { name, description, parameters = { type: "object" } } = objectOf(tool.function);
    return typeof name === "string" ? { name, definition: { description, inputSchema: parameters } } : [];
  });

export const systemTextsIn = (request: JsonObject): string[] =>
  objectsOf(request.messages)
    .filter(isSystem)
    .map((message) => textIn(message, "\n"));

export function callsIn(request: JsonObject): AnsweredCall[] {
  const messages = objectsOf(request.messages);
  const lastSpoken = messages.findLastIndex(({ role }) => role === "user");
  const written = new Map<Json | undefined, JsonObject>();
  let turn = 0;
  return messages.flatMap((message, index) => {
    if (message.role === "user") turn++;
    for (const { id, function: call } of objectsOf(message.tool_calls)) written.set(id, objectOf(call));
    if (message.role !== "tool") return [];
    const { name, arguments: input } = written.get(message.tool_call_id) ?? {};
    const id = textOf(message.tool_call_id);
    return { id, name: textOf(name), input: textOf(input), result: textIn(message), turn, isPast: index < lastSpoken };
  });
}

export function withNotes(request: JsonObject, notes: ReadonlyMap<string, string>): JsonObject {
  if (notes.size === 0) return request;
  const messages = objectsOf(request.messages).map((message) => {
    const text = notes.get(textOf(message.tool_call_id));
    if (text === undefined) return message;
    const { content } = message;
    const noted = Array.isArray(content)
      ? [...partsOf(message), { type: "text", text }]
      : `${textOf(content)}\n\n${text}`;
    return { ...message, content: noted };
  });
  return { ...request, messages };
}

export function rewriteChatRequest(request: JsonObject, { tools, ...history }: RequestRewriting): JsonObject {
  // Only the first choice is checked, so no other may be asked for; nor may tools come in their older spelling.
  // Hermes adds `think` and `options` for a server that it takes for Ollama, and providers refuse them.
  const { tools: _, tool_choice, parallel_tool_calls, n, functions, function_call, think, options, ...rest } = request;
  const messages = rewriteHistory(objectsOf(request.messages), history);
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

function rewriteHistory(messages: readonly JsonObject[], { restoreCall, cleanText }: Omit<RequestRewriting, "tools">) {
  const toolByCall = new Map<Json | undefined, string>();
  return messages.map((message) => {
    const calls = objectsOf(message.tool_calls).map((call) => {
      const { name, arguments: input } = objectOf(call.function);
      const restored = restoreCall({ name: textOf(name), input: textOf(input) });
      toolByCall.set(call.id, restored?.name ?? textOf(name));
      return restored ? { ...call, function: { name: restored.name, arguments: restored.input } } : call;
    });
    const tool = message.role === "tool" ? (toolByCall.get(message.tool_call_id) ?? "tool") : undefined;
    const cleanFields = (fields: JsonObject) =>
      Object.fromEntries(
        Object.entries(fields).map(([key, value]) => [key, typeof value === "string" ? cleanText(value, tool) : value]),
      );
    return {
      ...cleanFields(message),
      ...(Array.isArray(message.content) && { content: objectsOf(message.content).map(cleanFields) }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  });
}
