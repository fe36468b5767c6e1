import { defaultAgent } from "../../config/schema/agents.ts";
import type { ToolSource } from "../../core/tools.ts";
import { agentAsk, ask } from "./ask-tools.ts";
import { type DelegationParts, deskFor } from "./delegator.ts";
import { executeTask } from "./execute-task.ts";
import { lookAfter } from "./manage-jobs.ts";

/** The tools that hand work to agents: a set for each agent, named after it, and `ask` for the default one. */
export function createDelegation(parts: DelegationParts): ToolSource {
  const desks = [...parts.agents.values()].map((agent) => deskFor(parts, agent));
  const tools = [
    ...desks.flatMap((desk) => [executeTask(desk), agentAsk(desk, parts), ...lookAfter(desk, parts.jobs)]),
    ask(desks.find(({ agent }) => agent.name === defaultAgent(parts.agents))),
  ];
  return { tools: () => tools };
}
