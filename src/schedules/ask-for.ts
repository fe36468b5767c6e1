// From a job's `schedule_create` to a plan, and from a plan to what its approver is shown.

import { isIP } from "node:net";
import { z } from "zod";
import { chatOf } from "../config/check-schedules.ts";
import type { LiveSettings } from "../config/live-settings.ts";
import { ZONE_FAULT } from "../config/schema/fields.ts";
import { parseHost } from "../config/schema/sandbox.ts";
import type { Settings } from "../config/settings.ts";
import { dollars, type Facts, type Grant, type JobTerms, type Owner, Refusal, toUsd } from "../core/index.ts";
import { jobFields } from "../jobs/job-fields.ts";
import { narrowedFurther } from "../jobs/terms.ts";
import { cronFault, timesOfDay } from "../lib/cron/cron.ts";
import { cronInWords } from "../lib/cron/in-words.ts";
import { isTimeZone, localTime } from "../lib/cron/zone.ts";
import { isPublicAddress } from "../lib/net/addresses.ts";
import { unbracketed } from "../lib/net/loopback.ts";
import { hostsWrittenIn } from "../policy/web-addresses.ts";
import type { Destination, Plan } from "./schedule.ts";

/** A person has to read it all. */
const MAX_TASK = 8000;

/** As far as its spelling shows. A name's addresses are checked at each connection. */
function isPublicHost(host: string): boolean {
  const bare = unbracketed(host);
  return isIP(bare) ? isPublicAddress(bare) : /^(\*\.)?([\w-]+\.)+[a-z][\w-]*\.?$/.test(host);
}

const host = z
  .string()
  .max(260)
  .refine(
    (entry) => isPublicHost(parseHost(entry)?.name ?? ""),
    "must be a public host with no scheme or path, such as example.com or *.example.com",
  );

function isPublicUrl(url: string): boolean {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return false;
  const { hostname, username, password } = new URL(url);
  // With a login, an address can seem to lead to a host that it does not.
  return isPublicHost(hostname) && !hostname.includes("*") && !username && !password;
}

// Plain text, and not the settings' `{url}`: nearly every job is shown this schema, and some backends take no choice of types.
const destination = z
  .string()
  .max(2000)
  .refine((to) => to === "telegram" || isPublicUrl(to), 'must be "telegram", or a URL with a public host and no login');

export const askedFor = z.strictObject({
  name: z
    .string()
    .trim()
    .min(1)
    .max(60)
    .refine((name) => !/[\p{C}\p{Zl}\p{Zp}]/u.test(name), "must be one line of visible text")
    .describe("A short name, such as Morning briefing."),
  cron: z
    .string()
    .max(200)
    .superRefine((cron, context) => {
      const message = cronFault(cron)?.replace(/\.$/, "");
      if (message) context.addIssue({ code: "custom", message });
    })
    .describe('Minute, hour, day of the month, month and day of the week, in local time. "0 8 * * *" is 08:00 daily.'),
  task: jobFields.task
    .max(MAX_TASK)
    .describe("What each run does. It sees nothing of this conversation, so say it all."),
  once: z.boolean().optional().describe("True runs it only at the next such time, as for a reminder."),
  timezone: z
    .string()
    .refine(isTimeZone, ZONE_FAULT.replace(/\.$/, ""))
    .optional()
    .describe("Such as Europe/Lisbon. Unset: the user's."),
  hosts: z.array(host).max(20).optional().describe("The web hosts that it will need. Any other waits for a person."),
  max_cost_usd: jobFields.max_cost_usd.optional().describe("US dollars for each run. Unset: this job's limit."),
  tools_allowed: jobFields.tools_allowed
    .max(50)
    .optional()
    .describe("The only tools that it needs. Unset: this job's."),
  deliver: z
    .array(destination)
    .max(3)
    .optional()
    .describe('Where each result goes: "telegram", or a URL to post it to. Unset: where this job\'s goes.'),
});

export function jobOf({ job, agent }: Grant): JobTerms & { agent: string } {
  if (!job || agent === null) throw new Refusal("denied", "unknown_tool", "Only a job can call this tool.");
  return { ...job, agent };
}

export const zoneOf = (settings: Settings, { owner, job }: Grant): string =>
  [job?.trigger?.timezone, chatOf(settings, owner)?.timezone].find((zone) => zone && isTimeZone(zone)) ?? "UTC";

/** It gets what the job asks for, and never more than the job itself was given. */
export function planFor(asked: z.output<typeof askedFor>, grant: Grant, { current, redact }: LiveSettings): Plan {
  const job = jobOf(grant);
  const { maxCost, maxSteps, limitMs } = job.fullLimits ?? job;
  const deliver = [...new Set(asked.deliver ?? job.trigger?.deliver)].map(
    (to): Destination => (to === "telegram" ? to : { url: new URL(to).href }),
  );
  return {
    name: redact(asked.name),
    agent: job.agent,
    task: redact(asked.task),
    cron: asked.cron.trim(),
    timezone: asked.timezone ?? zoneOf(current, grant),
    once: asked.once || undefined,
    maxUsd: Math.min(asked.max_cost_usd ?? Infinity, toUsd(maxCost ?? 0)),
    toolsAllowed: narrowedFurther(job.narrowedTo, asked.tools_allowed) ?? undefined,
    hosts: [...new Set(asked.hosts?.map((entry) => entry.toLowerCase()))],
    deliver,
    ceiling: { tools: job.tools, memory: job.memory, memoryIsCallers: job.memoryIsCallers, maxSteps, limitMs },
  };
}

const listed = (names: readonly string[]) => names.join(", ") || "none";

export const whenInWords = ({ cron, timezone, once }: Plan): string =>
  `${once ? "Once" : cronInWords(cron)} (${timezone})`;

export const deliveryInWords = ({ deliver }: Plan): string =>
  deliver.map((to) => (typeof to === "string" ? "its owner's Telegram chat" : to.url)).join(" and ") ||
  "the console only";

export function factsOf(plan: Plan, owner: Owner, nextAt: number, { callers }: Settings): Facts {
  const { name, cron, timezone, once, maxUsd, toolsAllowed, hosts, ceiling, task } = plan;
  const caller = callers.get(owner.caller);
  const usd = Math.min(maxUsd ?? Infinity, caller?.limits.job_usd ?? 0);
  const runs = once ? 1 : timesOfDay(cron).length;
  const tools = ceiling?.tools ?? caller?.job_tools ?? [];
  const memory = ceiling?.memory ?? caller?.memory ?? [];
  const inTask = [...hostsWrittenIn(task)].filter((named) => !hosts.includes(named));
  return {
    Schedule: name,
    When: whenInWords(plan),
    "Next run": localTime(timezone, nextAt),
    Cost: `up to ${dollars(usd)} a run${runs > 1 ? `, and ${dollars(usd * runs)} for a day's ${runs} runs` : ""}`,
    Tools: toolsAllowed
      ? `only ${listed(toolsAllowed)}`
      : tools.includes("*")
        ? "all that its caller has"
        : listed(tools),
    ...(memory.length > 0 && { Memory: listed(memory) }),
    "Hosts reached without asking": listed([...hosts, ...(caller?.hosts.length ? ["those of its caller"] : [])]),
    // A task's hosts count as its owner's own words, and here a model wrote them.
    ...(inTask.length > 0 && { "Hosts in its task, which its tools may read": listed(inTask) }),
    "Results go to": deliveryInWords(plan),
  };
}
