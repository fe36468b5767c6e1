import { PropylonError } from "../contracts/errors.ts";
import { objectsOf } from "../json/shapes.ts";
import type { JsonObject } from "../json/value.ts";
import type { Answer } from "./exchange.ts";
import type { Ending } from "./meter.ts";
import { BadAnswer } from "./read-answer.ts";
import type { Transcript } from "./transcript.ts";

export interface Relay {
  readonly transcript: Transcript;
  readonly wantsUsage: boolean;
  /** The output at which a backend that ignores its limit is cut. */
  readonly mostTokens: number;
  readonly broken: AbortSignal;
  grew(): void;
  /** Closes the exchange and settles. `fault` is set when the backend is to blame. */
  end(ending: Ending, fault?: unknown): Promise<void>;
}

/** Hands on a stream that has begun. It is never restarted: the reader has seen its start, and would see it twice. */
export function relay({ first, rest }: Extract<Answer, { kind: "stream" }>, parts: Relay): AsyncIterable<JsonObject> {
  const { transcript, wantsUsage, mostTokens, broken, grew, end } = parts;
  let awaitingBackend = false;
  // A reader that stalls, or never starts, must not hold the reservation.
  broken.addEventListener("abort", () => awaitingBackend || end("cancelled").catch(() => {}));
  if (transcript.add(first)) grew();

  async function next(): Promise<IteratorResult<JsonObject, boolean>> {
    broken.throwIfAborted();
    awaitingBackend = true;
    return rest.next().finally(() => {
      awaitingBackend = false;
    });
  }

  return (async function* () {
    try {
      for (let chunk = first; ; ) {
        // We always ask for usage. A client that did not would stumble over a chunk with no choices.
        if (wantsUsage || !chunk.usage || objectsOf(chunk.choices).length > 0) yield chunk;
        if (transcript.leastOutput > mostTokens && !transcript.isFinished) {
          await end("cut");
          const choices = transcript.open.map((index) => ({ index, delta: {}, finish_reason: "length" }));
          return yield { ...chunk, choices, usage: undefined };
        }
        const read = await next().catch((fault: unknown) => ({ fault }));
        if ("fault" in read || read.done) {
          if (transcript.isFinished || ("value" in read && read.value)) return await end("ok");
          const fault = "fault" in read ? read.fault : new Error("the stream ended early");
          await end("cut", fault);
          const why = fault instanceof BadAnswer ? ` The backend ${fault.message}.` : "";
          throw new PropylonError("unavailable", `The model's answer broke off.${why} What had arrived was charged.`);
        }
        chunk = read.value;
        if (transcript.add(chunk)) grew();
      }
    } finally {
      await end("cancelled");
    }
  })();
}
