import type { AgentSettings } from "../config/schema/agents.ts";
import { acp } from "./acp/index.ts";
import { command } from "./command/index.ts";
import { hermes } from "./hermes/index.ts";
import type { Agent, AgentKind, AgentParts, DefaultKind } from "./kind.ts";
import { openclaw } from "./openclaw/index.ts";

/** The kinds of agent, the default first. To add one, write an `AgentKind` in a folder beside `hermes/`, and list it here. */
export const AGENT_KINDS: readonly [DefaultKind, ...AgentKind[]] = [hermes, openclaw, acp, command];

export const DEFAULT_KIND = AGENT_KINDS[0];

export const kindOf = ({ kind }: Pick<AgentSettings, "kind">): AgentKind =>
  AGENT_KINDS.find(({ name }) => name === kind) ?? DEFAULT_KIND;

/** Start each after `agent_listen` is open: an agent may try a server that was down only minutes later. */
export async function createAgents(parts: AgentParts): Promise<ReadonlyMap<string, Agent>> {
  const agents = new Map<string, Agent>();
  for (const [name, entry] of parts.settings.current.agents)
    agents.set(name, await kindOf(entry).create(parts, name, entry));
  return agents;
}
