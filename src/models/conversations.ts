import { hash, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Grant } from "../core/index.ts";
import { type JsonObject, stringifyJson } from "../lib/json/index.ts";
import type { ModelRequest } from "./apis/api.ts";

/** One request, seen in the light of those before it. */
export interface Step {
  /** The `call_id` of its entry. */
  readonly id: string;
  /** What the log keeps of it. With `continues`, it holds only the messages that follow that call's, and no tools. */
  readonly content: JsonObject;
  /** The estimate of its input, raised by as much as the last one fell short. */
  readonly inputTokens: number;
  /** Lets later requests build on this one, once it is on record. */
  remember(reportedInput: number | undefined): void;
}

/**
 * Each step of a job sends its whole history again, so keeping every request would cost the square of the steps.
 * This finds the earlier request that a new one extends. Forgetting one costs only space, so it lives in memory.
 */
export function createConversations(): (grant: Grant, request: ModelRequest) => Step {
  const calls = new LRUCache<string, { readonly id: string; readonly shortfall: number }>({ max: 4096 });

  return ({ owner, job }, { messages, fields, input: { likely: inputTokens } }) => {
    const { tools, ...others } = fields;
    // The chain starts from the owner and the job, so that no entry leans on one that its reader may not see.
    let key = hash("sha256", stringifyJson([owner.caller, owner.actor, job?.id, tools]));
    let earlier: ReturnType<typeof calls.get>;
    let shared = 0;
    for (const [index, message] of messages.entries()) {
      key = hash("sha256", key + stringifyJson(message));
      if (calls.has(key)) [earlier, shared] = [calls.get(key), index + 1];
    }
    const id = randomBytes(8).toString("hex");
    return {
      id,
      content: earlier
        ? { continues: earlier.id, messages: messages.slice(shared), ...others }
        : { messages, ...fields },
      inputTokens: inputTokens + ((earlier ?? (job ? calls.get(job.id) : undefined))?.shortfall ?? 0),
      remember(reportedInput) {
        const shortfall = !reportedInput ? (earlier?.shortfall ?? 0) : Math.max(0, reportedInput - inputTokens);
        calls.set(key, { id, shortfall });
        if (job) calls.set(job.id, { id, shortfall });
      },
    };
  };
}
