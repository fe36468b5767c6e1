import { kindOf } from "../../../../agents/index.ts";
import type { Agent } from "../../../../agents/kind.ts";
import type { Calls } from "../../../../calls/calls.ts";
import type { Context } from "../../../../context.ts";
import { dollars, toUsd } from "../../../../core/index.ts";
import { type Job, limitOf } from "../../../../jobs/job.ts";
import type { JobRequest } from "../../../../jobs/job-service.ts";
import { inScope, listsTool, type Named } from "../../../../policy/scope.ts";

export type WarningParts = Context & { calls: Calls; agents: ReadonlyMap<string, Agent> };

/** Where a job that has just been accepted has less than its request asked for. */
export function startWarnings(
  parts: WarningParts,
  request: Partial<JobRequest>,
  job: Job,
  signal: AbortSignal,
): string[] {
  const { terms, owner } = job;
  const { maxUsd, maxSeconds, memory = [], tools = [] } = request;
  const settings = `callers.${owner.caller}`;
  const seconds = limitOf(job) / 1000;
  const callable = tools.length > 0 ? callableTools(parts, job, signal) : [];
  const unmatched = tools.filter((pattern) => {
    const patterns = [pattern];
    return !callable.some((tool) => listsTool(patterns, tool));
  });
  const refused = memory.filter((namespace) => !terms.memory.includes(namespace));
  return [
    maxUsd !== undefined &&
      terms.maxCost !== null &&
      maxUsd > toUsd(terms.maxCost + 1) &&
      `Its cost limit is ${dollars(toUsd(terms.maxCost))}, not ${dollars(maxUsd)}: \`${settings}.limits.job_usd\` allows no more.`,
    maxSeconds !== undefined &&
      maxSeconds > seconds &&
      `Its time limit is ${seconds} s, not ${maxSeconds} s: \`${settings}.limits.job_seconds\` allows no more.`,
    unmatched.length > 0 &&
      `No tool that it may call matches ${quoted(unmatched)}. Check the spelling, and \`${settings}.job_tools\`.`,
    refused.length > 0 && `It cannot use the memory ${quoted(refused)}: \`${settings}.memory\` does not cover that.`,
  ].filter((warning) => warning !== false);
}

const quoted = (names: readonly string[]) => names.map((name) => JSON.stringify(name)).join(", ");

/** The gateway's tools and the agent's own, as far as the grant holds them. */
function callableTools({ settings, calls, agents }: WarningParts, job: Job, signal: AbortSignal): Named[] {
  const grant = { owner: job.owner, agent: job.agent, job: job.terms, signal };
  const served = calls.list(grant).flatMap(({ name }) => calls.find(String(name)) ?? []);
  const entry = settings.current.agents.get(job.agent);
  const agent = agents.get(job.agent);
  const usual = entry ? kindOf(entry).commonTools : [];
  // A sandboxed agent knows which tools it has. Any other shows them only to its model, so it gets the benefit of the doubt.
  const own = agent?.sandboxTool
    ? [...usual, ...(job.terms.narrowedTo ?? [])].filter((name) => agent.sandboxTool?.(grant, { name, args: {} }))
    : [...usual, ...job.terms.tools.filter((name) => !name.includes("*"))];
  const offered = own.filter((name) => {
    const tool = calls.find(name);
    return tool
      ? inScope(settings.current, grant, tool)
      : calls.offers(grant, { name, definition: {}, effect: "read" });
  });
  return [...served, ...offered.map((name) => ({ name }))];
}
