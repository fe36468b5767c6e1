import { isJsonObject, type JsonObject, objectsOf, textOf } from "../../../lib/json/index.ts";
import { marksCache, profileOf, type Quirk } from "../../providers.ts";
import { restore } from "../../reasoning.ts";
import type { Target } from "../api.ts";
import { partsOf, promptLengthOf, withCallIds } from "../chat-form.ts";
import { omit } from "../requests.ts";
import { mendTool } from "./schemas.ts";

type Step = (messages: readonly JsonObject[]) => readonly JsonObject[];

const inTurns =
  (change: (turn: JsonObject) => JsonObject): Step =>
  (messages) =>
    messages.map((message) => (message.role === "assistant" ? change(message) : message));

const withoutReasoning = inTurns((turn) => restore(turn, {}));

/** Gemini's own word for a call that another model made. */
const UNSIGNED = { google: { thought_signature: "skip_thought_signature_validator" } };

/** What each quirk of a chat backend does to a history, in the order in which they are applied. */
const STEPS: Partial<Record<Quirk, Step>> = {
  plain_history: withoutReasoning,
  // An empty one counts as missing.
  reasoning_on_every_turn: inTurns((turn) => ({ ...turn, reasoning_content: turn.reasoning_content || " " })),
  signed_calls: inTurns((turn) => {
    const [first, ...others] = objectsOf(turn.tool_calls);
    return first && !first.extra_content
      ? { ...turn, tool_calls: [{ ...first, extra_content: UNSIGNED }, ...others] }
      : turn;
  }),
  short_call_ids: (messages) => withCallIds(messages, /^[A-Za-z0-9]{9}$/),
  no_user_after_tool: (messages) =>
    messages.flatMap((message, index) =>
      message.role === "user" && messages[index - 1]?.role === "tool"
        ? [{ role: "assistant", content: "(Interrupted.)" }, message]
        : [message],
    ),
};

/** A chat request as this backend takes it, still as a chat request. */
export function shapeFor(target: Target, request: JsonObject): JsonObject {
  const { backend, api, habits } = target;
  const { isLocal, refuses } = profileOf(backend);
  const has = (quirk: string) => habits.quirks.includes(quirk as Quirk);
  let messages = target.giveBack(objectsOf(request.messages));
  if (has("stale_reasoning")) messages = withoutReasoning(messages);
  for (const [quirk, step] of Object.entries(STEPS)) if (api.name === "chat" && has(quirk)) messages = step(messages);
  if (marksCache(backend, api.name) && !has("no_cache_marks") && !hasCacheMarks(request))
    messages = markForCache(messages);

  const patterns = has("no_patterns") ? "drop" : isLocal ? "mend" : "keep";
  const { tools } = request;
  return {
    ...(refuses.length > 0 ? omit(request, refuses) : request),
    messages,
    tools: Array.isArray(tools) ? tools.map((tool) => (isJsonObject(tool) ? mendTool(tool, patterns) : tool)) : tools,
  };
}

const hasCacheMarks = (request: JsonObject) =>
  [
    request,
    ...objectsOf(request.tools),
    ...objectsOf(request.messages).flatMap(({ content }) => objectsOf(content)),
  ].some(({ cache_control }) => cache_control);

/**
 * Claude caches a prompt only up to a mark. One goes after the system prompt, which other jobs share, and one at the end,
 * for the next step to read. The third is where the last step ended, since a mark looks back only 20 blocks.
 */
function markForCache(messages: readonly JsonObject[]): readonly JsonObject[] {
  const lastTurn = messages.findLastIndex(({ role }) => role === "assistant");
  const ends = [promptLengthOf(messages) - 1, lastTurn - 1, messages.length - 1];
  return messages.map((message, index) => {
    const parts = ends.includes(index) ? partsOf(message) : [];
    const last = parts.findLastIndex(({ type, text }) => type !== "text" || textOf(text).trim() !== "");
    if (last < 0) return message;
    return { ...message, content: parts.with(last, { ...parts[last], cache_control: { type: "ephemeral" } }) };
  });
}
