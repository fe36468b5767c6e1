import type { AgentTool } from "../../calls/calls.ts";
import type { Grant } from "../../core/grant.ts";
import type { Answer } from "../../core/tools.ts";
import type { JsonObject } from "../../lib/json/value.ts";
import type { ReasoningCache, TurnHandler } from "../../models/apis/api.ts";
import type { ModelReply } from "../../models/models.ts";
import { LANE_API, laneToolOf } from "./address.ts";
import type { LaneParts, Terms } from "./lane-handler.ts";
import { offerFor } from "./offer.ts";
import { roomForResult } from "./result-text.ts";
import { rewriteRequest } from "./rewrite-request.ts";
import { routeCalls } from "./route-calls.ts";
import type { Witness } from "./run-observer.ts";

/** One model call that a tenancy has let in. Its grant also aborts when Hermes hangs up. */
export interface LaneCall extends Terms {
  /** It is the agent's own, and not a subagent's or a side task's. */
  readonly isMain: boolean;
  readonly witness: Witness;
  readonly keepsakes: ReasoningCache;
  /** Issues a ticket for `answer`, whose text may take `room` characters. */
  ticketFor(answer: (grant: Grant) => Promise<Answer>, room: number): string;
}

/** Steps 2 to 5 of a lane: rewrite the request, make the metered call, and rewrite its reply. */
export async function answerModelCall(parts: LaneParts, call: LaneCall, request: JsonObject): Promise<ModelReply> {
  const { lane, model, grant, witness, keepsakes } = call;
  const { tools, builtIns } = offerFor(parts.calls, grant, lane, request);
  const body = keepsakes.giveBack(rewriteRequest(request, tools, grant.job === null));

  const reply = await parts.models.call(grant, model, LANE_API, body);
  if (reply.kind === "error") {
    witness.sawError(reply);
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
  return { ...reply, chunks: witness.watch(LANE_API.rewriteStream(reply.chunks, handler)) };
}

function turnHandler(parts: LaneParts, call: LaneCall, builtIns: readonly AgentTool[], clamped: boolean): TurnHandler {
  const { lane, model, grant, isMain, witness, keepsakes } = call;
  return {
    onText: (text) => isMain && witness.hear(text),
    async onTurn(turn) {
      if (isMain && turn.text !== "" && !turn.cutShort) witness.hear("\n\n");
      witness.sawTurn(turn);
      keepsakes.keep(turn);
      if (turn.cutShort && clamped) call.onLimit("cost_limit", "The money ran out in mid-reply.");

      const { models, limits } = parts.settings.current;
      const room = roomForResult(models.get(model)?.context_length ?? 0, turn.calls.length);
      const routed = await routeCalls(turn, {
        calls: parts.calls,
        grant,
        builtIns,
        laneTool: laneToolOf(lane),
        maxDepth: limits.json_depth,
        ticketFor: (answer) => call.ticketFor(answer, room),
      });
      witness.sawPassedOn(routed, isMain);
      return routed;
    },
  };
}
