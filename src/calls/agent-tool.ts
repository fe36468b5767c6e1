import type { Grant } from "../contracts/grant.ts";
import type { Tool } from "../contracts/tool-source.ts";
import type { AgentTool } from "./calls.ts";

/** An agent's own tool in the shape that the path's steps take. It is released to the agent, never run. */
export function asTool({ agent }: Grant, { name, definition, effect }: AgentTool): Tool {
  return {
    name,
    definition,
    server: agent ?? "",
    address: `agent:${agent}`,
    effect: effect === "read" ? "read" : "write",
    // A `*` that was meant for the fleet must not hand out a terminal.
    ...(effect !== "read" && { reach: effect === "prompt" ? "lane" : "exact" }),
    run: () => Promise.reject(new Error(`${name} is the agent's to run.`)),
  };
}
