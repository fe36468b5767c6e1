import type { AgentTool, Calls } from "../../calls/calls.ts";
import type { Grant } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { AGENT_API } from "../../models/apis/index.ts";
import { isLaneTool, laneToolOf } from "./address.ts";

/** Those of Hermes's own tools that are reads. Any other is a write. */
export const READS = new Set(["todo", "delegate_task", "web_search"]);

/** Later versions renamed these. Grants and rules go on using the names of 0.19. */
const FORMER_NAMES = new Map([
  ["todo_list", "todo"],
  ["cronjob_manage", "cronjob"],
  ["process_manage", "process"],
]);

export const stableName = (name: string): string => FORMER_NAMES.get(name) ?? name;

/** The tools that one model call is given in place of Hermes's list. */
export interface ToolOffer {
  /** As MCP defines them: ours, and then Hermes's own. */
  readonly tools: readonly JsonObject[];
  /** Those among them that Hermes runs itself. */
  readonly builtIns: readonly AgentTool[];
}

export function offerFor(calls: Calls, grant: Grant, lane: number, request: JsonObject): ToolOffer {
  // Compression and the like come with no tools, and get none.
  const ours = toolNamesIn(request).includes(laneToolOf(lane)) ? calls.list(grant) : [];
  const builtIns = builtInsOf(request).filter(
    (tool) =>
      calls.offers(grant, { ...tool, name: stableName(tool.name) }) && !ours.some(({ name }) => name === tool.name),
  );
  return { tools: [...ours, ...builtIns.map(({ name, definition }) => ({ name, ...definition }))], builtIns };
}

export const toolNamesIn = (request: JsonObject): string[] => AGENT_API.toolsIn(request).map(({ name }) => name);

/** Hermes's own tools, as it describes them in this request. */
export const builtInsOf = (request: JsonObject): AgentTool[] =>
  AGENT_API.toolsIn(request)
    .filter(({ name }) => !isLaneTool(name))
    .map((tool) => ({ ...tool, effect: READS.has(stableName(tool.name)) ? "read" : "write" }));
