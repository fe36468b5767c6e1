import type { Tx } from "../audit/run-changes.ts";
import { chatOf } from "../config/check-schedules.ts";
import type { LiveSettings } from "../config/live-settings.ts";
import { defaultAgent } from "../config/schema/agents.ts";
import { isSameOwner, type Owner } from "../core/index.ts";
import { readFreeze } from "../writes/freeze.ts";
import { addSchedule, deleteSchedule, pauseSchedule, RESTORED, replacePlan, resumeSchedule } from "./changes.ts";
import { readSchedules } from "./rows.ts";
import { isFromSettings, type Plan, type Schedule } from "./schedule.ts";

const CAUSE = { reason: "settings" } as const;
const BY_SETTINGS = { ...CAUSE, why: ", as the settings say. `propylon schedules resume` starts it.", quiet: true };

/** The schedule that the settings have under this name. */
function written({ current, redact }: LiveSettings, name: string): { owner: Owner; plan: Plan } | undefined {
  const entry = current.schedules.get(name);
  if (!entry) return undefined;
  const owner = { caller: entry.caller, actor: entry.actor ?? "" };
  const plan = {
    name,
    agent: entry.agent ?? defaultAgent(current.agents) ?? "",
    task: redact(entry.task),
    cron: entry.cron,
    timezone: entry.timezone ?? chatOf(current, owner)?.timezone ?? "UTC",
    maxUsd: entry.max_cost_usd,
    toolsAllowed: entry.tools_allowed,
    hosts: entry.hosts,
    deliver: entry.deliver.map((to) => (typeof to === "string" ? to : { url: new URL(to.url).origin })),
    startsPaused: entry.paused,
  };
  return { owner, plan };
}

/** Whether this replica's settings have the schedule. If not, another replica has loaded newer ones, and sees to it. */
export function isKnownHere(settings: LiveSettings, schedule: Schedule): boolean {
  if (!isFromSettings(schedule)) return true;
  const { caller = "", actor = "" } = settings.current.schedules.get(schedule.name) ?? {};
  return isSameOwner({ caller, actor }, schedule.owner);
}

/** Makes the stored schedules those of the settings. A name with another owner is another schedule. */
export async function followSettings(tx: Tx, settings: LiveSettings, now: number): Promise<void> {
  const stored = new Map<string, Schedule>();
  for (const schedule of (await readSchedules(tx.db)).filter(isFromSettings)) {
    if (isKnownHere(settings, schedule)) stored.set(schedule.name, schedule);
    else await deleteSchedule(tx, schedule, CAUSE, now);
  }
  for (const name of settings.current.schedules.keys()) {
    const [old, entry] = [stored.get(name), written(settings, name)];
    if (entry) await (old ? update(tx, old, entry.plan, now) : add(tx, entry.owner, entry.plan, now));
  }
}

async function add(tx: Tx, owner: Owner, plan: Plan, now: number): Promise<void> {
  const schedule = await addSchedule(tx, owner, plan, now);
  if (plan.startsPaused) await pauseSchedule(tx, schedule, BY_SETTINGS, now);
  // It may be newer than the backup, and have been paused since.
  else if ((await readFreeze(tx.db))?.by === "restore") await pauseSchedule(tx, schedule, RESTORED, now);
}

async function update(tx: Tx, old: Schedule, plan: Plan, now: number): Promise<void> {
  const keys = Object.keys(plan) as (keyof Plan)[];
  if (keys.every((key) => JSON.stringify(plan[key]) === JSON.stringify(old[key]))) return;
  await replacePlan(tx, old, plan, now);
  const schedule = { ...old, ...plan };
  if (plan.startsPaused && !old.startsPaused) await pauseSchedule(tx, schedule, BY_SETTINGS, now);
  if (!plan.startsPaused && old.pause?.reason === "settings") await resumeSchedule(tx, schedule, CAUSE, now);
}
