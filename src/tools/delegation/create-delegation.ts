import { defaultAgent } from "../../config/schema/agents.ts";
import type { ToolSource } from "../../core/index.ts";
import { agentAsk, ask } from "./ask-tools.ts";
import { createDelegator, type DelegationParts } from "./delegator.ts";
import { executeTask, resumeTask } from "./execute-task.ts";
import { jobFile } from "./job-file.ts";
import { jobTools } from "./manage-jobs.ts";

/** The tools that hand work to agents: a set for each agent, named after it, and `ask` for the default one. */
export function createDelegation(parts: DelegationParts): ToolSource {
  const delegators = [...parts.agents.values()].map((agent) => createDelegator(parts, agent));
  const tools = [
    ...delegators.flatMap((delegator) => [
      executeTask(delegator, parts),
      agentAsk(delegator, parts),
      ...jobTools(delegator, parts.jobs),
      ...(delegator.agent.metered ? [resumeTask(delegator, parts)] : []),
      ...(parts.settings.current.agents.get(delegator.agent.name)?.sandbox ? [jobFile(delegator, parts)] : []),
    ]),
    ask(delegators.find(({ agent }) => agent.name === defaultAgent(parts.agents))),
  ];
  return { tools: () => tools };
}
