import { type JsonObject, stringifyJson, textOf } from "../../lib/json/index.ts";
import { TINY_BYTES } from "../../lib/memory/intake.ts";
import { rawEventsIn, sseEvent } from "../../lib/net/sse.ts";
import { pace, type Reading, textFrom } from "../read-answer.ts";
import { guardSplitSecrets, type Piece } from "../split-secrets.ts";

export interface StreamFormat {
  /** Throws `BadAnswer` for an error, and for what is no event of this API. */
  parse(data: string, reading: Reading): JsonObject;
  /** The fields of an event that carry on a text, in which a secret could be spelt out. */
  piecesOf(event: JsonObject): Iterable<Piece>;
  isLast(event: JsonObject): boolean;
}

/** The events of a backend's stream, with our secrets blanked out. It returns whether the stream came to its proper end. */
export async function* readEvents(
  format: StreamFormat,
  body: AsyncIterable<Buffer>,
  reading: Reading,
): AsyncGenerator<JsonObject, boolean> {
  const guard = guardSplitSecrets(reading.secrets, reading.redact, format.piecesOf);
  let isDone = false;
  for await (const arrived of rawEventsIn(body, (held) => pace(held, reading))) {
    for (const { event: name, data: bytes } of arrived) {
      const data = bytes.length > TINY_BYTES ? await textFrom(bytes, reading) : bytes.toString();
      isDone = data.trim() === "[DONE]";
      if (isDone) break;
      if (name === "ping" || data.trim() === "") continue;
      const event = format.parse(data, reading);
      for (const safe of guard.pass(event)) yield safe;
      isDone = format.isLast(event);
      if (isDone) break;
    }
    if (isDone) break;
  }
  yield* guard.rest();
  return isDone;
}

/** An event under the name of its `type`. A line break in that would start a field of the backend's choosing. */
export const namedEvent = (event: JsonObject): string =>
  sseEvent(stringifyJson(event), textOf(event.type).replace(/[\r\n]/g, ""));
