import { LRUCache } from "lru-cache";
import { objectsOf, textOf } from "../../json/shapes.ts";
import type { Json, JsonObject } from "../../json/value.ts";
import type { Turn } from "./rewrite-reply.ts";

/**
 * What a backend attaches to a turn with tool calls, and refuses the next request without: DeepSeek's and Kimi's
 * `reasoning_content`, Gemini's thought signatures. Hermes sends these back only to a model whose name it knows.
 */
export class Keepsakes {
  readonly #byCall = new LRUCache<string, { reasoning: string; extra: Json | undefined }>({ max: 500 });

  keep({ calls, reasoning }: Turn): void {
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
