import type { CallerSettings } from "../config/schema/people.ts";
import type { JobTerms } from "../contracts/grant.ts";
import { toNanos } from "../contracts/money.ts";
import { admits, undotted } from "../contracts/names.ts";
import { Refusal } from "../contracts/refusal.ts";
import type { JobRequest } from "./jobs.ts";

/** What a job is given: its caller's limits, narrowed by what the request asks for. */
export function termsFor(
  request: JobRequest,
  caller: CallerSettings,
  { id, now, metered }: { id: string; now: number; metered: boolean },
): JobTerms {
  const { job_usd, job_seconds, job_steps } = caller.limits;
  return {
    id,
    tools: caller.job_tools,
    narrowedTo: request.tools?.map(undotted) ?? null,
    memory: [...new Set(request.memory)].filter((namespace) => admits(caller.memory, namespace)),
    maxCost: metered ? toNanos(Math.min(job_usd, request.maxUsd ?? job_usd)) : null,
    maxSteps: metered ? job_steps : null,
    deadline: now + Math.ceil(1000 * Math.min(job_seconds, request.maxSeconds ?? job_seconds)),
  };
}

/** An agent without lanes is left as it is. A limit that somebody has stated is never ignored, so the job is refused. */
export function unenforceable(request: JobRequest, caller: CallerSettings): Refusal | undefined {
  const stated = [
    ...(request.maxUsd === undefined ? [] : ["max_cost_usd"]),
    ...(request.tools === undefined ? [] : ["a list of tools or toolsets"]),
    ...needsLanes(caller).map((setting) => `callers.${request.owner.caller}.${setting}`),
  ];
  if (stated.length === 0) return undefined;
  return new Refusal(
    "denied",
    "limit_unenforceable",
    `No job was started: ${request.agent} has no lanes, so ${stated.join(" and ")} cannot be enforced. Leave that out, or give it lanes (agents.${request.agent}.lanes).`,
  );
}

function needsLanes({ limits, tools, job_tools }: CallerSettings): string[] {
  const stated = {
    "limits.job_usd": limits.job_usd !== 1,
    "limits.job_steps": limits.job_steps !== 90,
    "limits.day_usd": limits.day_usd !== undefined,
    "limits.actor_day_usd": limits.actor_day_usd !== undefined,
    job_tools: job_tools !== tools && !job_tools.includes("*"),
  };
  return Object.entries(stated).flatMap(([setting, is]) => (is ? setting : []));
}
