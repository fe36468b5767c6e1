import type { BackendSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import type { Signal } from "../lib/async/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import { request } from "../lib/net/request.ts";
import type { ModelApi } from "./apis/api.ts";
import { endpointOf, headersFor } from "./backends.ts";
import { BadAnswer, objectFrom, readAnswerText } from "./read-answer.ts";
import { secretsOf } from "./split-secrets.ts";

const MAX_ERROR = 2000;
const LINGER_MS = 1000;
/** Providers send keep-alives while a model thinks or queues. They stretch the silence limit this many times, and no more. */
const KEPT_ALIVE = 5;

export type BackendAnswer =
  | { readonly kind: "whole"; readonly body: JsonObject }
  /** The first chunk has arrived. Until then nothing has begun, and another backend can still take over. */
  | { readonly kind: "stream"; readonly first: JsonObject; readonly rest: AsyncGenerator<JsonObject, boolean> }
  | { readonly kind: "error"; readonly status: number; readonly body: JsonObject };

/** One HTTP request to one backend. */
export interface Exchange {
  /** Rejects when there is no usable answer. */
  readonly answer: Promise<BackendAnswer>;
  /** Aborts when the grant does, or when the backend is past the silence limit. */
  readonly broken: AbortSignal;
  /** Says that the answer has grown, which a keep-alive does not make it. */
  grew(): void;
  /** `complete`: the answer has been read to its last event, so its connection is worth keeping. */
  close(complete: boolean): void;
}

export function startExchange(
  { settings, clock }: Context,
  backend: BackendSettings,
  call: {
    readonly api: ModelApi;
    readonly body: string | Buffer;
    readonly stream: boolean;
    readonly signal: Signal;
    readonly traceparent: string | undefined;
  },
): Exchange {
  const { model_silence_seconds, model_request_bytes } = settings.current.limits;
  const reading = { maxBytes: model_request_bytes, secrets: secretsOf(settings.current), redact: settings.redact };
  const broken = new AbortController();
  const leave = () => broken.abort(call.signal.reason);
  call.signal.addEventListener("abort", leave);
  if (call.signal.aborted) leave();

  const silenceMs = model_silence_seconds * 1000;
  let heardAt = clock.monotonic();
  let grewAt = heardAt;
  let cancelTimer = clock.after(silenceMs, function watch() {
    const [silentAt, idleAt] = [heardAt + silenceMs, grewAt + KEPT_ALIVE * silenceMs];
    const wait = Math.min(silentAt, idleAt) - clock.monotonic();
    const fault = silentAt <= idleAt ? "was silent for" : `sent only keep-alives for ${KEPT_ALIVE} times`;
    if (wait > 0) cancelTimer = clock.after(wait, watch);
    else broken.abort(new BadAnswer(`${fault} ${model_silence_seconds} s (limits.model_silence_seconds)`));
  });
  let release = (_complete: boolean) => {};

  async function ask(): Promise<BackendAnswer> {
    const { statusCode, headers, body } = await request(endpointOf(backend, call.api.path), {
      method: "POST",
      headers: { "content-type": "application/json", traceparent: call.traceparent, ...headersFor(backend) },
      body: call.body,
      signal: broken.signal,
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
    const bytes = (async function* () {
      for await (const part of body.iterator({ destroyOnReturn: false })) {
        heardAt = clock.monotonic();
        yield part as Buffer;
      }
    })();

    if (statusCode !== 200) {
      const text = await readAnswerText(bytes, reading).catch(() => "");
      const inWords = call.api.errorBody({
        message: settings.redact(text).slice(0, MAX_ERROR),
        type: "backend_error",
      });
      return { kind: "error", status: statusCode, body: objectFrom(text, reading) ?? inWords };
    }
    const whole = async () => call.api.readWhole(await readAnswerText(bytes, reading), reading);
    if (!call.stream) return { kind: "whole", body: await whole() };
    const isJson = String(headers["content-type"]).startsWith("application/json");
    const rest = isJson ? call.api.asStream(await whole()) : call.api.readStream(bytes, reading);
    const first = await rest.next();
    if (first.done) throw new BadAnswer("ended its stream before the first chunk");
    return { kind: "stream", first: first.value, rest };
  }

  return {
    answer: ask(),
    broken: broken.signal,
    grew() {
      grewAt = heardAt;
    },
    close(complete) {
      cancelTimer();
      call.signal.removeEventListener("abort", leave);
      release(complete);
      release = () => {};
    },
  };
}
