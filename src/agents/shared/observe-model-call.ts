import { type Grant, messageOf, Refusal } from "../../core/index.ts";
import type { FailReason } from "../../jobs/job.ts";
import {
  isJsonObject,
  JsonError,
  type JsonObject,
  parseJson,
  parseObject,
  stringifyJson,
  textOf,
} from "../../lib/json/index.ts";
import type { ModelApi, ModelTurn, ReasoningCache, TurnHandler, WrittenCall } from "../../models/apis/api.ts";
import type { ModelReply, Models } from "../../models/models.ts";
import type { RunObserver } from "./run-observer.ts";

/** Told when a job cannot go on. */
export type OnLimit = (reason: FailReason, detail: string) => void;

export interface ObservedCall {
  readonly api: ModelApi;
  readonly model: string;
  /** It also aborts when the agent hangs up. */
  readonly grant: Grant;
  /** Its text is what the agent says, and not a subagent's or a side task's. */
  readonly isMain: boolean;
  readonly observer: RunObserver;
  readonly reasoning: ReasoningCache;
  readonly onLimit: OnLimit;
  /** Gives the tool calls that the agent is to see in place of the model's. */
  route(turn: ModelTurn): Promise<WrittenCall[]>;
}

export const refuseCall = (message: string): ModelReply => ({ kind: "refused", reason: "stopped", message });

/** Our own answer to the model call of a warm-up. */
export function sayReady(api: ModelApi, request: JsonObject): ModelReply {
  const body = api.answerOf("warm-up", "Ready.");
  if (request.stream === true) return { kind: "stream", chunks: api.asStream(body), clamped: false };
  return { kind: "whole", body, clamped: false };
}

/** Makes an agent's metered model call. Text streams on, and tool calls are held until `route` has seen them. */
export async function observeModelCall(models: Models, call: ObservedCall, request: JsonObject): Promise<ModelReply> {
  const { api, model, grant, isMain, observer, reasoning, onLimit } = call;
  const reply = await models.call(grant, model, api, reasoning.giveBack(request));
  if (reply.kind === "error") observer.sawError(reply);
  if (reply.kind === "refused") reportRefusal(reply, onLimit);
  if (reply.kind === "error" || reply.kind === "refused") return reply;

  const handler: TurnHandler = {
    onText: (text) => isMain && observer.hear(text),
    async onTurn(turn) {
      if (isMain && turn.text !== "" && !turn.cutShort) observer.hear("\n\n");
      observer.sawTurn(turn);
      reasoning.keep(turn);
      if (turn.cutShort && reply.clamped) onLimit("cost_limit", "The money ran out in mid-reply.");
      const routed = await call.route(turn);
      observer.sawPassedOn(routed, isMain);
      return routed;
    },
  };
  if (reply.kind === "whole") return { ...reply, body: await api.rewriteWhole(reply.body, handler) };
  return { ...reply, chunks: observer.watch(api.rewriteStream(reply.chunks, handler)) };
}

export function reportRefusal({ reason, message }: Extract<ModelReply, { kind: "refused" }>, onLimit: OnLimit): void {
  if (reason === "cost_limit" || reason === "step_limit") onLimit(reason, message);
  else if (reason !== "stopped") onLimit("agent_error", message);
}

/** An agent would repair broken JSON, and run what came of it. So a call's arguments must parse as they are. */
export function argumentsOf({ input }: WrittenCall, { cutShort }: ModelTurn, maxDepth: number): JsonObject | Refusal {
  if (cutShort) return invalid("cut_short", "The reply ran into its output limit.");
  try {
    const args = parseJson(input, maxDepth);
    return isJsonObject(args) ? args : invalid("not_an_object", "The arguments are not a JSON object.");
  } catch (error) {
    return invalid(error instanceof JsonError ? error.reason : "malformed_json", messageOf(error));
  }
}

const invalid = (reason: string, what: string) =>
  new Refusal("invalid_arguments", reason, `${what} Nothing was run. Call the tool again with one whole JSON object.`);

/** An earlier call that reached the agent wrapped as `{ tool, input }`, as the model wrote it. */
export function unwrapCall(wrapped: string): Omit<WrittenCall, "id"> {
  const { tool, input } = parseObject(wrapped) ?? {};
  const text = textOf(input);
  // Compression shortens a long input in mid-string, and backends refuse a history that holds invalid JSON.
  return { name: textOf(tool) || "unnamed", input: parseObject(text) ? text : stringifyJson({ unparsed: text }) };
}
