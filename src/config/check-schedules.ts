import { isSameOwner, type Owner } from "../core/index.ts";
import { type Fault, notUnder, ownerFault } from "./check-owner.ts";
import { defaultAgent } from "./schema/agents.ts";
import type { ScheduleSettings } from "./schema/schedules.ts";
import type { Parsed, Problem } from "./settings.ts";

/** The Telegram user who is this owner. */
export const chatOf = ({ chat }: Parsed, owner: Owner) =>
  [...(chat.telegram?.users.values() ?? [])].find(({ caller, actor = "" }) => isSameOwner({ caller, actor }, owner));

export function* scheduleProblems(settings: Parsed): Generator<Problem> {
  for (const [name, entry] of settings.schedules)
    for (const [key, message] of faultsIn(settings, entry)) yield { path: ["schedules", name, ...key], message };
}

function* faultsIn(settings: Parsed, entry: ScheduleSettings): Generator<Fault> {
  const { caller, actor = "", agent = defaultAgent(settings.agents), deliver } = entry;
  if (agent === undefined) yield [[], "has no agent to run it. Add one under `agents`."];
  else if (!settings.agents.has(agent)) yield [["agent"], notUnder(agent, "agents")];

  const fault = ownerFault(settings, { caller, actor });
  if (fault) yield fault;
  else if (deliver.includes("telegram") && !chatOf(settings, { caller, actor })) {
    const who = `\`caller: ${caller}\`${actor && ` and \`actor: ${actor}\``}`;
    yield [["deliver"], `has telegram, but its owner has no chat. Add a user with ${who} under chat.telegram.users.`];
  }
}
