import type { AgentTool } from "../../calls/calls.ts";
import type { CallAnswer, Grant } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ReasoningCache, TurnHandler } from "../../models/apis/api.ts";
import type { ModelReply } from "../../models/models.ts";
import { LANE_API, laneToolOf } from "./address.ts";
import type { LaneParts, LaneTerms } from "./lane-handler.ts";
import { offerFor } from "./offer.ts";
import { maxResultChars } from "./result-text.ts";
import { rewriteRequest } from "./rewrite-request.ts";
import { routeCalls } from "./route-calls.ts";
import type { RunObserver } from "./run-observer.ts";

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
