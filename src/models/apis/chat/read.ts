import { isJsonObject, type JsonObject, objectOf, objectsOf } from "../../../lib/json/index.ts";
import { eventsIn } from "../../../lib/net/sse.ts";
import { BadAnswer, objectFrom, type Reading, tooLargeAnswer } from "../../read-answer.ts";
import { guardSplitSecrets, type Piece } from "../../split-secrets.ts";

/** A whole completion, or one chunk of it. */
export function completionFrom(text: string, reading: Reading): JsonObject {
  const value = objectFrom(text, reading);
  if (value?.error) throw new BadAnswer("reported an error", value);
  if (!value || !(Array.isArray(value.choices) || value.usage))
    throw new BadAnswer("sent something other than a chat completion");
  return value;
}

/** The chunks of an event stream. It returns whether the stream ended with `[DONE]`. */
export async function* readChunks(body: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<JsonObject, boolean> {
  const guard = guardSplitSecrets(reading.secrets, reading.redact, piecesOf);
  let isDone = false;
  for await (const { event, data } of eventsIn(body, {
    maxBytes: reading.maxBytes,
    tooLarge: () => tooLargeAnswer(reading),
  })) {
    isDone = data.trim() === "[DONE]";
    if (isDone) break;
    if (event !== "ping" && data.trim() !== "") yield* guard.pass(completionFrom(data, reading));
  }
  yield* guard.rest();
  return isDone;
}

function* piecesOf(chunk: JsonObject): Generator<Piece> {
  for (const { index, delta } of objectsOf(chunk.choices)) {
    if (!isJsonObject(delta)) continue;
    for (const field of ["content", "reasoning", "reasoning_content"])
      if (typeof delta[field] === "string") yield { run: JSON.stringify([index, field]), parent: delta, field };
    for (const { index: call, function: parent } of objectsOf(delta.tool_calls))
      if (isJsonObject(parent) && typeof parent.arguments === "string")
        yield { run: JSON.stringify([index, call]), parent, field: "arguments" };
  }
}

export async function* asChunks({ choices, usage, ...head }: JsonObject): AsyncGenerator<JsonObject, boolean> {
  const chunk = { ...head, object: "chat.completion.chunk" };
  const deltas = objectsOf(choices).map(({ message, ...choice }) => {
    const said = objectOf(message);
    const tool_calls = said.tool_calls
      ? objectsOf(said.tool_calls).map((call, index) => ({ index, ...call }))
      : undefined;
    return { ...choice, delta: { ...said, tool_calls } };
  });
  yield { ...chunk, choices: deltas };
  if (usage) yield { ...chunk, choices: [], usage };
  return true;
}
