import { PropylonError } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { ModelRequest, Transcript } from "./apis/api.ts";
import type { BackendAnswer } from "./exchange.ts";
import type { AttemptEnding } from "./meter.ts";
import { BadAnswer } from "./read-answer.ts";

export interface Relay {
  readonly transcript: Transcript;
  readonly wants: ModelRequest["wants"];
  /** The output at which a backend that ignores its limit is cut. */
  readonly mostTokens: number;
  readonly broken: AbortSignal;
  grew(): void;
  /** Closes the exchange and settles. `fault` is set when the backend is to blame. */
  end(ending: AttemptEnding, fault?: unknown): Promise<void>;
}

/** Hands on a stream that has begun. It is never restarted: the reader has seen its start, and would see it twice. */
export function relay(
  { first, rest }: Extract<BackendAnswer, { kind: "stream" }>,
  parts: Relay,
): AsyncIterable<JsonObject> {
  const { transcript, wants, mostTokens, broken, grew, end } = parts;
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
        if (wants(chunk)) yield chunk;
        if (transcript.leastOutput > mostTokens && !transcript.isFinished) {
          await end("cut");
          return yield transcript.cutOff(chunk);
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
