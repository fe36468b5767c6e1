import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import { readWithin } from "../contracts/bytes.ts";
import { objectOf, objectsOf, parseObject } from "../json/shapes.ts";
import type { JsonObject } from "../json/value.ts";
import { mapText } from "../json/value.ts";
import { guardSplitSecrets, type SecretIndex } from "./split-secrets.ts";

export interface Reading {
  /** The most that one body, or one event of a stream, may hold. */
  readonly maxBytes: number;
  readonly secrets: SecretIndex;
  redact(text: string): string;
}

/** The answer was no completion. The message continues "The backend…", and `said` is its own words, for the record. */
export class BadAnswer extends Error {
  readonly said: JsonObject | undefined;

  constructor(message: string, said?: JsonObject) {
    super(message);
    this.said = said;
  }
}

const tooLarge = ({ maxBytes }: Reading) =>
  new BadAnswer(`sent more than ${maxBytes} bytes at once (limits.model_request_bytes)`);

export const readText = (body: AsyncIterable<Buffer>, reading: Reading) =>
  readWithin(body, reading.maxBytes, () => tooLarge(reading));

/** A JSON object with our secrets blanked out; undefined for any other text. */
export function objectFrom(text: string, { redact }: Reading): JsonObject | undefined {
  const value = parseObject(text);
  return value && mapText(value, redact);
}

/** A whole completion, or one chunk of it. */
export function completionFrom(text: string, reading: Reading): JsonObject {
  const value = objectFrom(text, reading);
  if (value?.error) throw new BadAnswer("reported an error", value);
  if (!value || !(Array.isArray(value.choices) || value.usage))
    throw new BadAnswer("sent something other than a chat completion");
  return value;
}

/** The chunks of an event stream, however its bytes are divided. It returns whether the stream ended with `[DONE]`. */
export async function* readChunks(body: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<JsonObject, boolean> {
  const events: string[] = [];
  const guard = guardSplitSecrets(reading.secrets, reading.redact);
  let overflowed = false;
  const parser = createParser({
    maxBufferSize: reading.maxBytes,
    onEvent: ({ event, data }) => event !== "ping" && data.trim() !== "" && events.push(data),
    onError: ({ type }) => {
      overflowed ||= type === "max-buffer-size-exceeded";
    },
  });
  for await (const text of decoded(body)) {
    parser.feed(text);
    for (const data of events.splice(0)) {
      if (data.trim() === "[DONE]") {
        yield* guard.rest();
        return true;
      }
      yield* guard.pass(completionFrom(data, reading));
    }
    if (overflowed) throw tooLarge(reading);
  }
  yield* guard.rest();
  return false;
}

async function* decoded(body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let begun = false;
  for await (const part of body) {
    const text = decoder.write(part);
    yield begun ? text : text.replace(/^\ufeff/, "");
    begun ||= text !== "";
  }
  // Some servers leave out the blank line after their last event.
  yield "\n\n";
}

/** For a backend that was asked for a stream, and answered all at once. */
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
