import type { IncomingHttpHeaders } from "node:http";
import type { BackendSettings } from "../../config/schema/models.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import type { Habits } from "../habits.ts";
import type { ApiName } from "../providers.ts";
import type { Reading } from "../read-answer.ts";
import type { InputSize } from "./tokens.ts";
import type { Transcript } from "./transcript.ts";

/**
 * One wire format for model calls. Chat completions are the common form: every API can be asked in it, and the meter
 * and the record read every answer in it.
 */
export interface ModelApi {
  readonly name: ApiName;
  /** Where calls are posted, below a backend's base URL and below our own `/v1`; and where their tokens are counted. */
  readonly path: string;
  readonly countPath?: string;

  // Answering a client.
  /** Throws `invalid` for a request that is malformed, or whose cost could not be bounded. */
  parseRequest(body: JsonObject, redact: (text: string) => string, headers: IncomingHttpHeaders): ModelRequest;
  /**
   * A request from a sandbox, with only the fields that we know to be harmless: none has a provider fetch a URL, run a
   * tool, or store or recall anything. Throws `invalid` for content that cannot pass.
   */
  confine(request: JsonObject): JsonObject;
  /** The same for its headers. Unset, none passes. */
  confineHeaders?(headers: IncomingHttpHeaders): IncomingHttpHeaders;
  errorBody(error: ApiError, status: number): JsonObject;
  /** A chunk, and an error's body in mid-stream, as server-sent events. */
  eventOf(chunk: JsonObject): string;
  errorEventOf(body: JsonObject): string;
  /** An event that says nothing. `first` is the stream's first chunk, if it has come. */
  keepAlive(first: JsonObject | undefined): string;
  readonly lastEvent: string;
  /** The chunk that ends a stream which we cut at its output limit. Without it, such a stream ends in an error. */
  cutOff?(transcript: Transcript, last: JsonObject): JsonObject;

  // Calling a backend.
  headersFor(key: string | undefined): Readonly<Record<string, string>>;
  /** Throws `invalid` for what this API cannot be asked. */
  fromChat(request: JsonObject, backend: BackendSettings): JsonObject;
  /** The last step: the request with its output limit, which is at least `leastOutput`. */
  withLimit(request: JsonObject, limit: number, target: Target, asked: ModelRequest): JsonObject;
  readonly leastOutput: number;
  /** Both throw `BadAnswer` for anything but an answer. A stream returns whether it came to its proper end. */
  readWhole(text: string, reading: Reading): JsonObject;
  readStream(body: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<JsonObject, boolean>;
  /** The events that a whole answer would have been streamed as. */
  asStream(whole: JsonObject): JsonObject[];
  /** Returns a function that turns each event of one answer into the chunks of a chat completion. */
  toChat(): (event: JsonObject) => JsonObject[];
}

export interface ApiError {
  readonly message: string;
  readonly type: string;
  readonly code?: string | number;
  readonly param?: string;
}

/** One backend, as one request is to reach it. */
export interface Target {
  readonly backend: BackendSettings;
  readonly api: ModelApi;
  readonly habits: Habits;
  /** Puts back into a history of chat messages what this backend attached to its turns. */
  giveBack(messages: readonly JsonObject[]): readonly JsonObject[];
}

/** A client's request, understood as far as the meter needs. */
export interface ModelRequest {
  readonly api: ModelApi;
  readonly messages: readonly Json[];
  /** How many of them, from the first, are the system prompt. */
  readonly promptLength: number;
  /** Every other field that is passed on as it came. */
  readonly fields: JsonObject;
  readonly headers?: Readonly<Record<string, string>>;
  readonly stream: boolean;
  /** How many answers it asks for. The output limit applies to each. */
  readonly choices: number;
  readonly maxTokens: number | undefined;
  /** The field in which it gave that limit. */
  readonly limitField?: string;
  readonly input: InputSize;
  /** It asks for a cache that lasts an hour, which costs more to write. */
  readonly asksLongCache: boolean;
  /** The request in the target's API, with no model and no output limit. Throws `invalid` if it cannot be said in that. */
  bodyFor(target: Target): JsonObject;
  /** False for a chunk that only we asked for. */
  wants(chunk: JsonObject): boolean;
}
