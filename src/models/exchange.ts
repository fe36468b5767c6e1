import type { Readable } from "node:stream";
import type { Context } from "../context.ts";
import { Abortable, endOfTurn, orAbort, type Signal } from "../lib/async/index.ts";
import { type JsonObject, mapText } from "../lib/json/index.ts";
import { Intake, TINY_BYTES } from "../lib/memory/intake.ts";
import { request } from "../lib/net/request.ts";
import type { Target } from "./apis/api.ts";
import { endpointOf, headersFor } from "./backends.ts";
import { type Complaint, complaintOf, errorBodyOf } from "./complaints.ts";
import { profileOf } from "./providers.ts";
import { BadAnswer, objectFrom, readAnswerText } from "./read-answer.ts";
import { indexSecrets } from "./split-secrets.ts";

const LINGER_MS = 1000;
/** A local server says nothing while it reads a prompt, which can take it minutes. */
const SILENCE_SECONDS = { hosted: 120, local: 900 };
/** Providers send keep-alives while a model thinks or queues. They stretch the silence limit this many times, and no more. */
const KEPT_ALIVE = 5;

export type Events = AsyncGenerator<JsonObject, boolean>;

export type BackendAnswer =
  | { readonly kind: "whole"; readonly body: JsonObject }
  | { readonly kind: "stream"; readonly events: Events }
  | { readonly kind: "error"; readonly complaint: Complaint };

/** One HTTP request to one backend. */
export interface Exchange {
  /** Rejects when there is no usable answer. */
  readonly answer: Promise<BackendAnswer>;
  /** Aborts when the grant does, or when the backend is past the silence limit. */
  readonly broken: Signal;
  /** Says that the answer has grown, which a keep-alive does not make it. */
  grew(): void;
  /** Waits until a streamed answer of so many characters can be on the heap whole, to be recorded. It never rejects. */
  makeRoom(characters: number): Promise<void>;
  /** `complete`: the answer has been read to its last event, so its connection is worth keeping. */
  close(complete: boolean): void;
}

export interface Posting {
  /** `count` asks only for the size of the input. */
  readonly wants: "whole" | "stream" | "count";
  readonly body: string | Buffer;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly signal: Signal;
  /** Whose share of memory the answer takes: one that reads slowly holds it long. */
  readonly caller: string;
}

export function startExchange({ settings, clock, log }: Context, { backend, api }: Target, call: Posting): Exchange {
  const { model_silence_seconds, model_request_bytes } = settings.current.limits;
  const broken = new Abortable();
  const reading = {
    maxBytes: model_request_bytes,
    intake: new Intake("answer", `backend of ${call.caller}`),
    broken,
    secrets: indexSecrets(settings.secrets),
    redact: settings.redact,
  };
  const leave = () => broken.abort(call.signal.reason);
  call.signal.addEventListener("abort", leave);
  if (call.signal.aborted) leave();

  const seconds = model_silence_seconds ?? SILENCE_SECONDS[profileOf(backend).isLocal ? "local" : "hosted"];
  const silenceMs = seconds * 1000;
  let heardAt = clock.monotonic();
  let grewAt = heardAt;
  let cancelTimer = clock.after(silenceMs, function watch() {
    const [silentAt, idleAt] = [heardAt + silenceMs, grewAt + KEPT_ALIVE * silenceMs];
    const wait = Math.min(silentAt, idleAt) - clock.monotonic();
    const fault = silentAt <= idleAt ? "was silent for" : `sent only keep-alives for ${KEPT_ALIVE} times`;
    if (wait > 0) cancelTimer = clock.after(wait, watch);
    else broken.abort(new BadAnswer(`${fault} ${seconds} s (limits.model_silence_seconds)`));
  });
  let release = (_complete: boolean) => {};

  async function ask(): Promise<BackendAnswer> {
    const path = (call.wants === "count" && api.countPath) || api.path;
    const { statusCode, headers, body } = await request(endpointOf(backend, path), {
      method: "POST",
      headers: { "content-type": "application/json", ...call.headers, ...headersFor(backend) },
      body: call.body,
      signal: broken,
      // The silence limit is ours alone. These would cut a slow local model off at 300 s.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    body.on("error", () => {});
    release = (complete) => {
      if (!complete || body.destroyed) return void body.destroy();
      // The end of the response may follow its last event. To hang up now would cost the next call a handshake.
      body
        .once(
          "close",
          clock.after(LINGER_MS, () => body.destroy()),
        )
        .resume();
    };
    const bytes = partsOf(body, () => (heardAt = clock.monotonic()));

    if (statusCode !== 200) {
      const said = mapText(errorBodyOf(await readAnswerText(bytes, reading).catch(() => "")), settings.redact);
      return { kind: "error", complaint: complaintOf(statusCode, said, headers, clock.now()) };
    }
    if (call.wants === "stream" && !String(headers["content-type"]).startsWith("application/json"))
      return { kind: "stream", events: api.readStream(bytes, reading) };
    const text = await readAnswerText(bytes, reading);
    if (call.wants === "count") return { kind: "whole", body: objectFrom(text, reading) ?? {} };
    const whole = api.readWhole(text, reading);
    return call.wants === "whole"
      ? { kind: "whole", body: whole }
      : { kind: "stream", events: streamOf(api.asStream(whole)) };
  }

  return {
    answer: ask(),
    broken,
    grew() {
      grewAt = heardAt;
    },
    async makeRoom(characters) {
      // The answer has been paid for, so it is recorded even if no room came.
      if (characters > TINY_BYTES) await orAbort(reading.intake.reserve(characters), broken).catch(() => {});
    },
    close(complete) {
      cancelTimer();
      call.signal.removeEventListener("abort", leave);
      release(complete);
      release = () => {};
      reading.intake.releaseOnce(() => log.commit(async () => {}));
    },
  };
}

async function* partsOf(body: Readable, onPart: () => void): AsyncGenerator<Buffer> {
  for await (const part of body.iterator({ destroyOnReturn: false })) {
    onPart();
    // Answers that came together take each step together, as requests do.
    await endOfTurn();
    yield part;
  }
}

export async function* streamOf(events: readonly JsonObject[]): Events {
  yield* events;
  return true;
}
