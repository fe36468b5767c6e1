// Reading and writing chat completions, the form that the other APIs are translated from and into.
import { hash } from "node:crypto";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import { objectOf, objectsOf, textOf } from "../../lib/json/index.ts";
import { CallJoiner } from "./join-calls.ts";
import { invalid } from "./requests.ts";
import { countOf } from "./tokens.ts";

const MAX_DETAILS = 256;

export const isSystem = ({ role }: JsonObject): boolean => role === "system" || role === "developer";

/** How many messages, from the first, are the system prompt. */
export const promptLengthOf = (messages: readonly JsonObject[]): number =>
  Math.max(
    0,
    messages.findIndex((message) => !isSystem(message)),
  );

export const partsOf = ({ content }: JsonObject): JsonObject[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : objectsOf(content);

export const textIn = (message: JsonObject, between = ""): string =>
  partsOf(message)
    .map(({ text }) => textOf(text))
    .join(between);

/** Refuses a request that asks for one of `fields`, or for something else that only chat completions have. */
export function refuseUntranslatable(request: JsonObject, api: string, fields: readonly string[]): void {
  const isAsked = (value: Json | undefined) => (Array.isArray(value) ? value.length > 0 : value);
  const field =
    [...fields, "logprobs", "functions"].find((name) => isAsked(request[name])) ??
    (Number(request.n ?? 1) > 1 ? "n" : undefined);
  if (field) throw untranslatable(field, api);
  if (objectsOf(request.tools).some(({ type }) => type !== "function"))
    throw invalid(`For a backend of the ${api} API, each of \`tools\` must have the type \`function\`.`);
}

export const untranslatable = (field: string, api: string) =>
  invalid(`\`${field}\` cannot be put to a backend of the ${api} API.`);

export const untranslatablePart = (type: Json | undefined, api: string) =>
  invalid(
    `Content of the type ${JSON.stringify(textOf(type).slice(0, 40))} cannot be put to a backend of the ${api} API.`,
  );

/**
 * The history with a new id for each call whose own the backend would refuse, or has seen before. An id follows from the
 * history up to it, so the same history gives the same ids, and stays in the backend's cache.
 */
export function withCallIds(messages: readonly JsonObject[], valid: RegExp): readonly JsonObject[] {
  const used = new Set<string>();
  /** For each id as it was given, the new ones that still await a result, the first last. */
  const unanswered = new Map<Json | undefined, string[]>();
  function idFor(given: Json | undefined): string {
    let id = textOf(given);
    while (!valid.test(id) || used.has(id)) id = hash("sha256", `${id} ${used.size}`).slice(0, 9);
    used.add(id);
    return id;
  }
  return messages.map((message) => {
    if (Array.isArray(message.tool_calls)) {
      const calls = objectsOf(message.tool_calls).map((call) => ({
        given: call.id,
        call: { ...call, id: idFor(call.id) },
      }));
      unanswered.clear();
      for (const { given, call } of calls.toReversed())
        unanswered.get(given)?.push(call.id) ?? unanswered.set(given, [call.id]);
      return { ...message, tool_calls: calls.map(({ call }) => call) };
    }
    const id = message.role === "tool" && unanswered.get(message.tool_call_id)?.pop();
    return id ? { ...message, tool_call_id: id } : message;
  });
}

/**
 * A turn's blocks with its reasoning put back, each piece at the `index` that it had. Reasoning travels as OpenRouter's
 * `reasoning_details`, and a backend gets only those of its own `format`.
 */
export function withReasoning(
  blocks: readonly JsonObject[],
  { reasoning_details }: JsonObject,
  format: string,
  asBlock: (detail: JsonObject) => JsonObject,
): JsonObject[] {
  const all = [...blocks];
  // Backends refuse reasoning that nothing follows.
  if (blocks.length === 0) return all;
  for (const detail of objectsOf(reasoning_details).slice(0, MAX_DETAILS))
    if (detail.format === format) all.splice(Math.min(countOf(detail.index) ?? 0, all.length - 1), 0, asBlock(detail));
  return all;
}

/** Writes the chunks of one completion. */
export class ChunkWriter {
  #id: Json = "";
  #model: Json = "";
  readonly #created = Math.floor(Date.now() / 1000);
  readonly #calls = new Map<Json | undefined, { readonly index: number; hasInput: boolean }>();

  start({ id = "", model = "" }: JsonObject): JsonObject {
    [this.#id, this.#model] = [id, model];
    return this.say({ role: "assistant", content: "" });
  }

  say(delta: JsonObject, finish_reason: string | null = null): JsonObject {
    return this.#chunk([{ index: 0, delta, finish_reason }]);
  }

  /** `key` is what the backend's later events know the call by. */
  startCall(key: Json | undefined, id: Json | undefined, name: Json | undefined): JsonObject[] {
    if (this.#calls.has(key)) return [];
    const index = this.#calls.size;
    this.#calls.set(key, { index, hasInput: false });
    return [this.say({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] })];
  }

  addInput(key: Json | undefined, text: string): JsonObject[] {
    const call = this.#calls.get(key);
    if (!call || text === "") return [];
    call.hasInput = true;
    return [this.say({ tool_calls: [{ index: call.index, function: { arguments: text } }] })];
  }

  /** `whole` is the call's input, for one that had none streamed. */
  endCall(key: Json | undefined, whole: string): JsonObject[] {
    return this.#calls.get(key)?.hasInput ? [] : this.addInput(key, whole);
  }

  /** Unless a `reason` is given, it ended by itself. */
  finish(reason: string | undefined): JsonObject {
    return this.say({}, reason ?? (this.#calls.size > 0 ? "tool_calls" : "stop"));
  }

  usage(usage: JsonObject): JsonObject {
    return this.#chunk([], usage);
  }

  #chunk(choices: JsonObject[], usage?: JsonObject): JsonObject {
    return {
      id: this.#id,
      object: "chat.completion.chunk",
      created: this.#created,
      model: this.#model,
      choices,
      usage,
    };
  }
}

/** The whole completion that a `ChunkWriter`'s chunks make up. */
export function completionOf(chunks: readonly JsonObject[]): JsonObject {
  const choices = chunks.flatMap((chunk) => objectsOf(chunk.choices));
  const deltas = choices.map(({ delta }) => objectOf(delta));
  const joined = (field: string) => deltas.map((delta) => textOf(delta[field])).join("");
  const listed = (field: string) => deltas.flatMap((delta) => objectsOf(delta[field]));
  const joiner = new CallJoiner();
  for (const piece of listed("tool_calls")) joiner.add(piece);
  const calls = joiner.calls.map(({ id, name, input }) => ({
    id,
    type: "function",
    function: { name, arguments: input },
  }));
  const details = listed("reasoning_details");
  const message = {
    role: "assistant",
    content: joined("content") || (calls.length > 0 ? null : ""),
    refusal: joined("refusal") || null,
    reasoning: joined("reasoning") || undefined,
    reasoning_details: details.length > 0 ? details : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return {
    ...chunks[0],
    object: "chat.completion",
    choices: [{ index: 0, message, finish_reason: choices.at(-1)?.finish_reason ?? "stop" }],
    usage: chunks.findLast(({ usage }) => usage)?.usage,
  };
}
