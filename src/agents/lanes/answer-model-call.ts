import type { CallAnswer, Grant } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelTurn, RequestRewriting } from "../../models/apis/agent-api.ts";
import { AGENT_API } from "../../models/apis/index.ts";
import type { ModelReply } from "../../models/models.ts";
import { askForTurn } from "../shared/ask-for-turn.ts";
import type { ObservedCall } from "../shared/observe-model-call.ts";
import { observeModelCall, unwrapCall } from "../shared/observe-model-call.ts";
import { maxResultChars, withoutSteering } from "../shared/result-text.ts";
import { ANY_LANE_TOOL, isLaneTool, laneToolOf } from "./address.ts";
import { withoutMarks } from "./job-mark.ts";
import type { LaneParts, LaneTerms } from "./lane-handler.ts";
import { offerFor } from "./offered-tools.ts";
import { routeCalls } from "./route-calls.ts";
import { withoutTickets } from "./tickets.ts";

/** One model call that a lane session has accepted. Its grant also aborts when Hermes hangs up. */
export interface LaneCall extends LaneTerms, Omit<ObservedCall, "route"> {
  /** Issues a ticket for `answer`, whose text may take `maxChars`. */
  ticketFor(answer: (grant: Grant) => Promise<CallAnswer>, maxChars: number): string;
}

/** Rewrites the request, makes the metered call, and rewrites its reply. */
export function answerModelCall(parts: LaneParts, call: LaneCall, request: JsonObject): Promise<ModelReply> {
  const { lane, model, grant } = call;
  const { tools, builtIns } = offerFor(parts.calls, grant, lane, request);

  async function route(turn: ModelTurn) {
    await askForTurn(
      parts,
      grant,
      turn,
      (name) => tools.some((tool) => tool.name === name) && !builtIns.some((tool) => tool.name === name),
    );
    const { models, limits } = parts.settings.current;
    const maxChars = maxResultChars(models.get(model)?.context_length ?? 0, turn.calls.length);
    return routeCalls(turn, {
      calls: parts.calls,
      grant,
      builtIns,
      laneTool: laneToolOf(lane),
      maxDepth: limits.json_depth,
      ticketFor: (answer) => call.ticketFor(answer, maxChars),
    });
  }

  const body = rewriteRequest(request, tools, grant.job === null);
  return observeModelCall(parts, { ...call, route }, body);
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
  return AGENT_API.rewriteRequest(request, { tools, restoreCall, cleanText });
}

/** Needs nothing but the call itself, so a conversation that outlives the gateway is still turned back. */
const restoreCall: RequestRewriting["restoreCall"] = ({ name, input }) =>
  isLaneTool(name) ? unwrapCall(input) : undefined;
