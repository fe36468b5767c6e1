import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Grant } from "../core/index.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import { type Json, type JsonObject, stringifyJson } from "../lib/json/index.ts";
import type { ModelRequest } from "./apis/api.ts";

/** One request, seen in the light of those before it. */
export interface Step {
  /** The `call_id` of its entry. */
  readonly id: string;
  /**
   * What the log keeps of it. With `continues`, it holds only the messages that follow that call's. With `history_of`,
   * that call's messages, less its system prompt, go after this one's own system prompt. Either way it has that call's tools.
   */
  readonly content: JsonObject;
  /** The estimate of its input, raised by as much as the last one fell short. */
  readonly inputTokens: number;
  /** Lets later requests build on this one, once it is on record. */
  remember(reportedInput: number | undefined): void;
}

type Earlier = { readonly id: string; readonly shortfall: number };

/**
 * Each step of a job sends its whole history again, and so does each job of a session. Keeping every request would cost
 * their square. This finds the earlier request that a new one extends. Forgetting one costs only space, so it lives in memory.
 */
export function createConversations(): (grant: Grant, request: ModelRequest) => Step {
  const calls = new LRUCache<string, Earlier>({ max: 8192 });

  /** The latest call whose messages these begin with, how many those are, and the key of them all. */
  function findStart(chain: Json[], messages: readonly Json[]) {
    let found = { key: hash("sha256", stringifyJson(chain)), shared: 0, earlier: undefined as Earlier | undefined };
    for (const [index, message] of messages.entries()) {
      found.key = hash("sha256", found.key + stringifyJson(message));
      if (calls.has(found.key)) found = { key: found.key, shared: index + 1, earlier: calls.get(found.key) };
    }
    return found;
  }

  return ({ owner, job }, { messages, promptLength, fields, input: { likely: inputTokens } }) => {
    const { tools, ...others } = fields;
    // Each chain starts from the owner, so that no entry leans on one that its reader may not see.
    const { key, earlier, shared } = findStart([owner.caller, owner.actor, job?.id ?? null, tools ?? null], messages);
    // A system prompt has the date and the memory in it, so the jobs of a session share only what follows it.
    const [prompt, history] = [messages.slice(0, promptLength), messages.slice(promptLength)];
    const inSession = job?.session
      ? findStart([owner.caller, owner.actor, job.session, tools ?? null], history)
      : undefined;
    const id = drawRandom(8).toString("hex");

    function content(): JsonObject {
      if (earlier) return { continues: earlier.id, messages: messages.slice(shared), ...others };
      if (!inSession?.earlier) return { messages, ...fields };
      return { history_of: inSession.earlier.id, messages: [...prompt, ...history.slice(inSession.shared)], ...others };
    }

    return {
      id,
      content: content(),
      inputTokens: inputTokens + ((earlier ?? (job ? calls.get(job.id) : undefined))?.shortfall ?? 0),
      remember(reportedInput) {
        const shortfall = !reportedInput ? (earlier?.shortfall ?? 0) : Math.max(0, reportedInput - inputTokens);
        for (const name of [key, job?.id, inSession?.key]) if (name) calls.set(name, { id, shortfall });
      },
    };
  };
}
