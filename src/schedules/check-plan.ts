import { chatOf } from "../config/check-schedules.ts";
import type { Context } from "../context.ts";
import { type Owner, Refusal } from "../core/index.ts";
import { shortestGapMs } from "../lib/cron/cron.ts";
import type { Policy } from "../policy/policy.ts";
import { callerOf } from "../policy/scope.ts";
import type { Target } from "../policy/web-addresses.ts";
import { chatsOf, type Plan, urlsOf } from "./schedule.ts";

export type Checkers = Pick<Context, "settings"> & { readonly policy: Policy };

export function targetOf(url: string): Target {
  const { hostname, port, protocol } = new URL(url);
  return { host: hostname.replace(/\.$/, ""), port: Number(port) || (protocol === "http:" ? 80 : 443) };
}

/** Why today's settings do not let it run, if they do not. It is asked when a job wants one, and again at each tick. */
export function objectionTo({ settings, policy }: Checkers, owner: Owner, plan: Plan): Refusal | undefined {
  const { current } = settings;
  const denied = (reason: string, words: string) => new Refusal("denied", reason, words);
  if (!callerOf(current, owner)) return denied("not_in_settings", "Its caller, or its actor, is not in the settings.");
  if (chatsOf(plan).length > 0 && !chatOf(current, owner))
    return denied("no_chat", "It delivers to telegram, and its owner has no chat there (chat.telegram.users).");
  // The rest bounds what a job may ask for. An operator's own schedule is as often, and goes where, the settings say.
  if (!plan.ceiling) return undefined;
  const least = current.limits.schedule_gap_seconds;
  if (!plan.once && shortestGapMs(plan.cron) < least * 1000)
    return denied("too_often", `Its runs must be at least ${least / 60} minutes apart (limits.schedule_gap_seconds).`);
  const barred = urlsOf(plan)
    .map(({ url }) => targetOf(url))
    .find((target) => policy.decideHost(owner, target, true).verdict === "deny");
  return barred && denied("rule", `It delivers to ${barred.host}, and a rule denies connections to that host.`);
}
