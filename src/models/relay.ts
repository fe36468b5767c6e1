import type { Signal } from "../lib/async/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { ModelRequest } from "./apis/api.ts";
import type { Transcript } from "./apis/transcript.ts";
import type { Events, Exchange } from "./exchange.ts";
import type { AttemptEnding } from "./meter.ts";
import { BrokenAnswer } from "./models.ts";
import { BadAnswer } from "./read-answer.ts";

/** A stream that has said nothing after this many events is taken to have begun, so that they cannot fill our memory. */
const MAX_OPENING = 16;

export interface Relay {
  readonly request: ModelRequest;
  readonly transcript: Transcript;
  /** Meters one of the backend's events, and gives what the reader is to get for it. */
  take(event: JsonObject): JsonObject[];
  /** Throws if the answer cannot stand. It is asked when the answer has begun, and again at its end. */
  check(): Promise<void> | void;
  /** The output at which a backend that ignores its limit is cut. */
  readonly mostTokens: number;
  readonly broken: Signal;
  readonly makeRoom: Exchange["makeRoom"];
  /** Each closes the exchange and settles. `fail` is for when the backend is to blame. */
  end(ending: AttemptEnding): Promise<void>;
  fail(fault: unknown): Promise<BrokenAnswer>;
}

/**
 * Resolves once the answer has begun. Providers open a stream at once and refuse in its next event, so until then it
 * rejects, and another backend can take over. After that it is never restarted: the reader would see its start twice.
 */
export async function relay(events: Events, parts: Relay): Promise<AsyncIterable<JsonObject>> {
  const { transcript, take, check, broken, end } = parts;
  const ready: JsonObject[] = [];
  for (let count = 0; !transcript.hasBegun && count < MAX_OPENING; count++) {
    const read = await events.next();
    if (read.done) throw new BadAnswer("ended its stream before any answer");
    ready.push(...take(read.value));
  }
  await check();
  broken.throwIfAborted();

  let awaitingBackend = false;
  // A reader that stalls, or never starts, must not hold the reservation.
  broken.addEventListener("abort", () => awaitingBackend || end("cancelled").catch(() => {}));

  /** The next event; undefined at the answer's end. */
  async function next(): Promise<JsonObject | undefined> {
    try {
      broken.throwIfAborted();
      awaitingBackend = true;
      const read = await events.next();
      if (!read.done) return read.value;
      if (!read.value) throw new Error("the stream ended early");
    } catch (fault) {
      if (!transcript.isFinished) throw fault;
    } finally {
      awaitingBackend = false;
    }
    await check();
    return undefined;
  }

  return handOn(ready, next, parts);
}

async function* handOn(
  opening: JsonObject[],
  next: () => Promise<JsonObject | undefined>,
  parts: Relay,
): AsyncGenerator<JsonObject, void> {
  const { request, transcript, take, mostTokens, makeRoom, end, fail } = parts;
  let ready = opening;
  try {
    for (let last: JsonObject = {}; ; ) {
      for (last of ready) if (request.wants(last)) yield last;
      if (transcript.leastOutput > mostTokens && !transcript.isFinished) {
        await makeRoom(transcript.characters);
        await end("cut");
        if (!request.api.cutOff) throw new BrokenAnswer("ran past its output limit", "output_limit");
        yield request.api.cutOff(transcript, last);
        return;
      }
      const event = await next().catch(async (fault: unknown) => Promise.reject(await fail(fault)));
      if (!event) {
        await makeRoom(transcript.characters);
        return await end("ok");
      }
      ready = take(event);
    }
  } finally {
    await end("cancelled");
  }
}
