import { type JsonObject, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";
import type { RequestRewriting } from "../../models/apis/api.ts";
import { ANY_LANE_TOOL, isLaneTool, LANE_API } from "./address.ts";
import { withoutMarks } from "./job-mark.ts";
import { withoutSteering } from "./result-text.ts";
import { withoutTickets } from "./tickets.ts";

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
