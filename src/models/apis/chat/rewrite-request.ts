import { LRUCache } from "lru-cache";
import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import type { ModelApi, ModelTurn, ReasoningCache, RequestRewriting } from "../api.ts";

export const toolsIn: ModelApi["toolsIn"] = (request) =>
  objectsOf(request.tools).flatMap((tool) => {
    const { name, description, parameters = { type: "object" } } = objectOf(tool.function);
    return typeof name === "string" ? { name, definition: { description, inputSchema: parameters } } : [];
  });

export const systemTextsIn = (request: JsonObject): string[] =>
  objectsOf(request.messages)
    .filter(({ role }) => role === "system" || role === "developer")
    .flatMap(textsOf);

export const resultsIn: ModelApi["resultsIn"] = (request) =>
  new Map(
    objectsOf(request.messages)
      .filter(({ role }) => role === "tool")
      .map((message) => [textOf(message.tool_call_id), textsOf(message).join("")]),
  );

const textsOf = ({ content }: JsonObject) => [textOf(content), ...objectsOf(content).map((part) => textOf(part.text))];

export function rewriteChatRequest(request: JsonObject, { tools, ...history }: RequestRewriting): JsonObject {
  // Only the first choice is checked, so no other may be asked for; nor may tools come in their older spelling.
  const { tools: _, tool_choice, parallel_tool_calls, n, functions, function_call, ...rest } = request;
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

/** DeepSeek's and Kimi's `reasoning_content`, and Gemini's thought signatures. */
export class ChatReasoningCache implements ReasoningCache {
  readonly #byCall = new LRUCache<string, { reasoning: string; extra: Json | undefined }>({ max: 500 });

  keep({ calls, reasoning }: ModelTurn): void {
    for (const { id, extra } of calls) if (reasoning || extra) this.#byCall.set(id, { reasoning, extra });
  }

  giveBack(request: JsonObject): JsonObject {
    if (this.#byCall.size === 0) return request;
    const messages = objectsOf(request.messages).map((message) => {
      const calls = objectsOf(message.tool_calls);
      const kept = calls.map(({ id }) => this.#byCall.get(textOf(id)));
      if (!kept.some(Boolean)) return message;
      return {
        ...message,
        reasoning_content: kept[0]?.reasoning || undefined,
        tool_calls: calls.map((call, index) => ({ ...call, extra_content: kept[index]?.extra })),
      };
    });
    return { ...request, messages };
  }
}
