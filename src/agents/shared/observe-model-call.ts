import { randomBytes } from "node:crypto";
import type { Calls } from "../../calls/calls.ts";
import { type Grant, messageOf, Refusal } from "../../core/index.ts";
import type { FailReason } from "../../jobs/job.ts";
import {
  isJsonObject,
  JsonError,
  type JsonObject,
  objectOf,
  parseJson,
  parseObject,
  stringifyJson,
  textOf,
} from "../../lib/json/index.ts";
import type { ModelTurn, TurnHandler, WrittenCall } from "../../models/apis/agent-api.ts";
import { AGENT_API } from "../../models/apis/index.ts";
import { streamOf } from "../../models/exchange.ts";
import type { ModelAnswer, ModelRefusal, ModelReply, Models } from "../../models/models.ts";
import { callsInText, isBrokenCall } from "./calls-in-text.ts";
import { mendArguments } from "./mend-arguments.ts";
import { findRepeats } from "./repeats.ts";
import type { RunObserver } from "./run-observer.ts";

/** Told when a job cannot go on. */
export type OnLimit = (reason: FailReason, detail: string) => void;

export interface ObservedCall {
  readonly model: string;
  /** It also aborts when the agent hangs up. */
  readonly grant: Grant;
  /** Its text is what the agent says, and not a subagent's or a side task's. */
  readonly isMain: boolean;
  /** The ids of its calls may have only letters and digits. */
  readonly plainIds?: boolean;
  readonly observer: RunObserver;
  readonly onLimit: OnLimit;
  /** Gives the tool calls that the agent is to see in place of the model's. */
  route(turn: ModelTurn): Promise<WrittenCall[]>;
}

export const refuseCall = (message: string): ModelReply => ({ kind: "refused", reason: "stopped", message });

/** Our own answer to the model call of a warm-up. */
export function sayReady(request: JsonObject): ModelReply {
  const body = AGENT_API.answerOf("warm-up", "Ready.");
  return request.stream === true
    ? { kind: "stream", chunks: streamOf(AGENT_API.asStream(body)) }
    : { kind: "whole", body };
}

/** Makes an agent's metered model call. Text streams on, and tool calls are held until `route` has seen them. */
export async function observeModelCall(
  { models, calls }: { readonly models: Models; readonly calls: Calls },
  call: ObservedCall,
  request: JsonObject,
): Promise<ModelReply> {
  const api = AGENT_API;
  const { model, grant, isMain, observer, onLimit } = call;
  const history = api.callsIn(request);
  const repeats = findRepeats(history, (name) => calls.find(name)?.effect === "write");
  const schemas = new Map(api.toolsIn(request).map(({ name, definition }) => [name, objectOf(definition.inputSchema)]));
  const offered = [...schemas.keys()];

  const reply = await models.call(grant, model, { api, body: api.withNotes(request, repeats.notes) });
  if (reply.kind === "error") observer.sawError(reply, offered.length > 0);
  // A side task, such as compression, comes with no tools, and the agent can go on without it.
  if (reply.kind === "error" && reply.isFinal && offered.length > 0) onLimit("agent_error", reply.message);
  if (reply.kind === "refused") reportRefusal(reply, onLimit);
  if (reply.kind === "error" || reply.kind === "refused") return reply;

  function mend({ id, name, input }: WrittenCall): WrittenCall {
    // Of two calls with one id, an agent shows the model only the first one's result.
    const isFree = !history.some((earlier) => earlier.id === id) && observer.claimCallId(id);
    const fits = !call.plainIds || /^[a-z0-9]{1,40}$/i.test(id);
    const schema = schemas.get(name);
    return {
      id: isFree && fits ? id : `call${call.plainIds ? "" : "_"}${randomBytes(12).toString("hex")}`,
      name,
      input: schema ? mendArguments(input, schema) : input,
    };
  }

  const handler: TurnHandler = {
    onText: (text) => isMain && observer.hear(text),
    async onTurn({ text, calls: written, cutShort }) {
      const turn = { text, cutShort, calls: (written.length > 0 ? written : callsInText(text, offered)).map(mend) };
      if (turn.calls[0] && turn.calls[0].id !== written[0]?.id) reply.keepUnder?.(turn.calls[0].id);
      if (isMain && text !== "" && !cutShort) observer.hear("\n\n");
      observer.sawTurn(turn, { hadTools: offered.length > 0, isBrokenCall: isBrokenCall(text, offered) });

      const overspent = overspending(reply, cutShort);
      const circling = turn.calls.map(repeats.whyStop).find(Boolean);
      if (overspent) onLimit("cost_limit", overspent);
      else if (circling) onLimit("agent_error", circling);
      const routed = circling ? [] : await call.route(turn);
      observer.sawPassedOn(routed, isMain);
      return routed;
    },
  };
  if (reply.kind === "whole") return { ...reply, body: await api.rewriteWhole(reply.body, handler) };
  return { ...reply, chunks: observer.watch(api.rewriteStream(reply.chunks, handler)) };
}

/** Why a job has no money left after this reply; undefined while it has. */
export const overspending = (reply: ModelAnswer, cutShort: boolean): string | undefined =>
  cutShort && reply.clamped ? "The money ran out in mid-reply." : reply.limitPassed?.();

export function reportRefusal({ reason, message }: ModelRefusal, onLimit: OnLimit): void {
  if (reason === "cost_limit" || reason === "step_limit") onLimit(reason, message);
  else if (reason !== "stopped") onLimit("agent_error", message);
}

/** An agent would repair broken JSON, and run what came of it. So a call's arguments must parse as they are. */
export function argumentsOf(
  { input }: Pick<WrittenCall, "input">,
  { cutShort }: Pick<ModelTurn, "cutShort">,
  maxDepth: number,
): JsonObject | Refusal {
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
