import type { BackendSettings } from "../../config/schema/models.ts";
import type { Tool } from "../../core/index.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import type { Tokens } from "../prices.ts";
import type { Reading } from "../read-answer.ts";

/**
 * One wire format for model calls. The meter, the record, failover and lanes know a request, an answer and a chunk of a
 * stream only as JSON that they hand to one of these methods.
 */
export interface ModelApi {
  /** Where calls are posted, below a backend's base URL and below our own `/v1`. */
  readonly path: string;

  // Calling a backend.
  /** Throws `invalid` for a request that is malformed, or whose cost could not be bounded. */
  parseRequest(body: JsonObject, redact: (text: string) => string): ModelRequest;
  /** Both throw `BadAnswer` for anything but an answer. A stream returns whether it came to its proper end. */
  readWhole(text: string, reading: Reading): JsonObject;
  readStream(body: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<JsonObject, boolean>;
  /** For a backend that was asked for a stream, and answered all at once. */
  asStream(whole: JsonObject): AsyncGenerator<JsonObject, boolean>;
  createTranscript(): Transcript;

  // Answering a client.
  errorBody(error: { readonly message: string; readonly type: string; readonly code?: string }): JsonObject;
  /** A chunk, or an error in mid-stream, as a server-sent event. */
  eventOf(chunk: JsonObject): string;
  /** A chunk that says nothing, since clients count a comment as silence. `first` is the stream's first, if it has come. */
  emptyChunk(first: JsonObject | undefined): JsonObject;
  readonly lastEvent: string;

  // Standing between an agent and its model.
  /** The tools that a request offers, as MCP would define them. */
  toolsIn(request: JsonObject): Pick<Tool, "name" | "definition">[];
  systemTextsIn(request: JsonObject): string[];
  /** The text of each tool result in a request, by its call's id. */
  resultsIn(request: JsonObject): Map<string, string>;
  /**
   * A request from a sandbox, with only the fields that we know to be harmless: none has a provider fetch a URL, run a
   * tool, or store or recall anything. Throws `invalid` for content that cannot pass.
   */
  confine(request: JsonObject): JsonObject;
  rewriteRequest(request: JsonObject, rewriting: RequestRewriting): JsonObject;
  rewriteStream(chunks: AsyncIterable<JsonObject>, handler: TurnHandler): AsyncIterable<JsonObject>;
  rewriteWhole(body: JsonObject, handler: TurnHandler): Promise<JsonObject>;
  createReasoningCache(): ReasoningCache;
  /** An answer of our own, for a call that no model is to get. */
  answerOf(id: string, text: string): JsonObject;
}

/** A client's request, understood as far as the meter needs. */
export interface ModelRequest {
  readonly api: ModelApi;
  readonly messages: readonly Json[];
  /** How many of them, from the first, are the system prompt. */
  readonly promptLength: number;
  /** Every other field that is passed on as it came. */
  readonly fields: JsonObject;
  readonly stream: boolean;
  /** How many answers it asks for. The output limit applies to each. */
  readonly choices: number;
  readonly maxTokens: number | undefined;
  /** Its input tokens: an estimate, and the most that any tokenizer could count. */
  readonly input: { readonly likely: number; readonly most: number };
  /** The JSON for one backend, with its model's name and our output limit. */
  textFor(backend: BackendSettings, maxTokens: number): string;
  /** False for a chunk that only we asked for. */
  wants(chunk: JsonObject): boolean;
}

/** What a model has answered so far, for the meter and for the record. */
export interface Transcript {
  /** Takes a chunk or a whole answer, and returns whether the answer grew. */
  add(part: JsonObject): boolean;
  readonly isFinished: boolean;
  readonly reported: Tokens | undefined;
  /** Its output in tokens: the fewest that it can well have been, and an estimate. */
  readonly leastOutput: number;
  readonly likelyOutput: number;
  /** The chunk that ends a stream which we cut at its output limit, after `last`. */
  cutOff(last: JsonObject): JsonObject;
  toJSON(): Json;
}

/** A tool call as a model wrote it. */
export interface WrittenCall {
  readonly id: string;
  readonly name: string;
  /** JSON text, or so the model claims. */
  readonly input: string;
  /** What a backend attaches to a call and wants back, such as a thought signature. */
  readonly extra?: Json;
}

export interface RequestRewriting {
  /** The MCP definitions that take the place of the request's tools. */
  readonly tools: readonly JsonObject[];
  /** Gives an earlier call in the history as the model should see it; undefined leaves it alone. */
  restoreCall(call: Omit<WrittenCall, "id">): Omit<WrittenCall, "id"> | undefined;
  /** `tool` is set for the text of a tool's result: its name, where the history has the call. */
  cleanText(text: string, tool: string | undefined): string;
}

/** One whole reply of the model. */
export interface ModelTurn {
  readonly text: string;
  /** The reasoning that the backend showed. */
  readonly reasoning: string;
  readonly calls: readonly WrittenCall[];
  /** It ran into its output limit. */
  readonly cutShort: boolean;
}

export interface TurnHandler {
  onText(text: string): void;
  /** Gives the tool calls that the agent is to see in place of the model's. It may take as long as a person does. */
  onTurn(turn: ModelTurn): Promise<WrittenCall[]>;
}

/** Keeps what a backend attaches to a turn with tool calls and refuses the next request without, since an agent may drop it. */
export interface ReasoningCache {
  keep(turn: ModelTurn): void;
  giveBack(request: JsonObject): JsonObject;
}
