import type { Tool } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelApi } from "./api.ts";

/** An API in which we can also stand between an agent and its model, and choose the tools that the model sees and calls. */
export interface AgentApi extends ModelApi {
  /** The tools that a request offers, as MCP would define them. */
  toolsIn(request: JsonObject): Pick<Tool, "name" | "definition">[];
  systemTextsIn(request: JsonObject): string[];
  /** The calls in a request's history that have a result, in order. */
  callsIn(request: JsonObject): AnsweredCall[];
  /** The request with a text added to the result of each call whose id is in `notes`. */
  withNotes(request: JsonObject, notes: ReadonlyMap<string, string>): JsonObject;
  rewriteRequest(request: JsonObject, rewriting: RequestRewriting): JsonObject;
  rewriteStream(chunks: AsyncIterable<JsonObject>, handler: TurnHandler): AsyncIterable<JsonObject>;
  rewriteWhole(body: JsonObject, handler: TurnHandler): Promise<JsonObject>;
  /** An answer of our own, for a call that no model is to get. */
  answerOf(id: string, text: string): JsonObject;
}

/** A tool call as a model wrote it. */
export interface WrittenCall {
  readonly id: string;
  readonly name: string;
  /** JSON text, or so the model claims. */
  readonly input: string;
}

export interface AnsweredCall extends WrittenCall {
  readonly result: string;
  /** How often a user had spoken before it, and whether one has since. */
  readonly turn: number;
  readonly isPast: boolean;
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
  readonly calls: readonly WrittenCall[];
  /** It ran into its output limit. */
  readonly cutShort: boolean;
}

export interface TurnHandler {
  onText(text: string): void;
  /** Gives the tool calls that the agent is to see in place of the model's. It may take as long as a person does. */
  onTurn(turn: ModelTurn): Promise<WrittenCall[]>;
}
