import type { AgentTool } from "../../calls/calls.ts";
import type { CallAnswer, Grant } from "../../core/index.ts";
import { type JsonObject, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";
import type { ReasoningCache, RequestRewriting, TurnHandler } from "../../models/apis/api.ts";
import type { ModelReply } from "../../models/models.ts";
import { ANY_LANE_TOOL, isLaneTool, LANE_API, laneToolOf } from "./address.ts";
import { withoutMarks } from "./job-mark.ts";
import type { LaneParts, LaneTerms } from "./lane-handler.ts";
import { offerFor } from "./offered-tools.ts";
import { maxResultChars, withoutSteering } from "./result-text.ts";
import { routeCalls } from "./route-calls.ts";
import type { RunObserver } from "./run-observer.ts";
import { withoutTickets } from "./tickets.ts";

/** One model call that a lane session has accepted. Its grant also aborts when Hermes hangs up. */
export interface LaneCall extends LaneTerms {
  /** It is the agent's own, and not a subagent's or a side task's. */
  readonly isMain: boolean;
  readonly observer: RunObserver;
  readonly reasoning: ReasoningCache;
  /** Issues a ticket for `answer`, whose text may take `maxChars`. */
  ticketFor(answer: (grant: Grant) => Promise<CallAnswer>, maxChars: number): string;
}

/** Rewrites the request, makes the metered call, and rewrites its reply. */
export async function answerModelCall(parts: LaneParts, call: LaneCall, request: JsonObject): Promise<ModelReply> {
  const { lane, model, grant, observer, reasoning } = call;
  const { tools, builtIns } = offerFor(parts.calls, grant, lane, request);
  const body = reasoning.giveBack(rewriteRequest(request, tools, grant.job === null));

  const reply = await parts.models.call(grant, model, LANE_API, body);
  if (reply.kind === "error") {
    observer.sawError(reply);
    return reply;
  }
  if (reply.kind === "refused") {
    const { reason, message } = reply;
    if (reason === "cost_limit" || reason === "step_limit") call.onLimit(reason, message);
    else if (reason !== "stopped") call.onLimit("agent_error", message);
    return reply;
  }

  const handler = turnHandler(parts, call, builtIns, reply.clamped);
  if (reply.kind === "whole") return { ...reply, body: await LANE_API.rewriteWhole(reply.body, handler) };
  return { ...reply, chunks: observer.watch(LANE_API.rewriteStream(reply.chunks, handler)) };
}

function turnHandler(parts: LaneParts, call: LaneCall, builtIns: readonly AgentTool[], clamped: boolean): TurnHandler {
  const { lane, model, grant, isMain, observer, reasoning } = call;
  return {
    onText: (text) => isMain && observer.hear(text),
    async onTurn(turn) {
      if (isMain && turn.text !== "" && !turn.cutShort) observer.hear("\n\n");
      observer.sawTurn(turn);
      reasoning.keep(turn);
      if (turn.cutShort && clamped) call.onLimit("cost_limit", "The money ran out in mid-reply.");

      const { models, limits } = parts.settings.current;
      const maxChars = maxResultChars(models.get(model)?.context_length ?? 0, turn.calls.length);
      const routed = await routeCalls(turn, {
        calls: parts.calls,
        grant,
        builtIns,
        laneTool: laneToolOf(lane),
        maxDepth: limits.json_depth,
        ticketFor: (answer) => call.ticketFor(answer, maxChars),
      });
      observer.sawPassedOn(routed, isMain);
      return routed;
    },
  };
}

/**
 * The request as the model should see it, with `tools` (MCP definitions) in place of Hermes's
 * list, and a history that shows the calls it made and no trace of the lane. `steerable`: a person can send a message
 * in mid-turn, which Hermes appends to a tool's result.
 */
export function rewriteRequest(request: JsonObject, tools: readonly JsonObject[], steerable: boolean): JsonObject {
  function cleanText(text: string, tool: string | undefined): string {
    const plain = withoutMarks(withoutTickets(text)).replace(ANY_LANE_TOOL, () => tool ?? "tool");
    return tool !== undefined && !steerable ? withoutSteering(plain) : plain;
  }
  return LANE_API.rewriteRequest(request, { tools, restoreCall, cleanText });
}

/** Needs nothing but the call itself, so a conversation that outlives the gateway is still turned back. */
const restoreCall: RequestRewriting["restoreCall"] = (call) => {
  if (!isLaneTool(call.name)) return undefined;
  const { tool, input } = parseObject(call.input) ?? {};
  const text = textOf(input);
  // Compression shortens a long input in mid-string, and backends refuse a history that holds invalid JSON.
  return { name: textOf(tool) || "unnamed", input: parseObject(text) ? text : stringifyJson({ unparsed: text }) };
};
