import type { ToolSource } from "../../contracts/tool-source.ts";
import { defaultAgent } from "../../jobs/default-agent.ts";
import { agentAsk } from "./agent-ask.ts";
import { ask } from "./ask.ts";
import { type DelegationParts, deskFor } from "./desk.ts";
import { executeTask } from "./execute-task.ts";
import { lookAfter } from "./look-after.ts";

/** The tools that hand work to agents: a set for each agent, named after it, and `ask` for the default one. */
export function createDelegation(parts: DelegationParts): ToolSource {
  const desks = [...parts.agents.values()].map((agent) => deskFor(parts, agent));
  const tools = [
    ...desks.flatMap((desk) => [executeTask(desk), agentAsk(desk, parts), ...lookAfter(desk, parts.jobs)]),
    ask(desks.find(({ agent }) => agent.name === defaultAgent(parts.agents))),
  ];
  return { tools: () => tools };
}
