import { LRUCache } from "lru-cache";
import type { Json, JsonObject } from "../../../lib/json/value.ts";
import { objectsOf, textOf } from "../../../lib/json/value.ts";
import type { ReasoningCache, Turn } from "../api.ts";

/** DeepSeek's and Kimi's `reasoning_content`, and Gemini's thought signatures. */
export class ChatReasoningCache implements ReasoningCache {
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
