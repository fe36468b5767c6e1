import { isSameOwner, type Owner } from "../core/index.ts";
import { admits } from "../lib/text/wildcard.ts";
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

function* faultsIn(settings: Parsed, entry: ScheduleSettings): Generator<[key: string[], message: string]> {
  const { caller, actor = "", agent = defaultAgent(settings.agents), deliver } = entry;
  const notUnder = (name: string, block: string) =>
    `names "${name}", which is not under \`${block}\`. Add it there, or correct the name.`;
  if (agent === undefined) yield [[], "has no agent to run it. Add one under `agents`."];
  else if (!settings.agents.has(agent)) yield [["agent"], notUnder(agent, "agents")];

  const people = settings.callers.get(caller);
  if (!people) return yield [["caller"], notUnder(caller, "callers")];
  const { actors } = people;
  if (actor && !actors)
    yield [["actor"], `is set, but callers.${caller} has no \`actors\`. Remove it, or list it there.`];
  else if (actors && !actor) yield [[], `needs an \`actor\`, since callers.${caller} has \`actors\`.`];
  else if (actors && !admits(actors, actor)) yield [["actor"], `is not among callers.${caller}.actors.`];
  else if (deliver.includes("telegram") && !chatOf(settings, { caller, actor })) {
    const who = `\`caller: ${caller}\`${actor && ` and \`actor: ${actor}\``}`;
    yield [["deliver"], `has telegram, but its owner has no chat. Add a user with ${who} under chat.telegram.users.`];
  }
}
