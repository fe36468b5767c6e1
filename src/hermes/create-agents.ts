import type { Ground } from "../audit/ground.ts";
import { createHermesAgent, type HermesAgent } from "./hermes-agent.ts";
import type { LaneParts } from "./lanes/tenant.ts";

/** Start each after `agent_listen` is open: Hermes tries an MCP entry that was down only five minutes later. */
export function createAgents(parts: Ground & LaneParts): ReadonlyMap<string, HermesAgent> {
  return new Map(
    [...parts.settings.current.agents].map(([name, agent]) => [name, createHermesAgent(parts, name, agent)]),
  );
}
