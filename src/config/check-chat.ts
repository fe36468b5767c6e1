import { type Fault, notUnder, ownerFault } from "./check-owner.ts";
import type { ChatUser } from "./schema/chat.ts";
import type { Parsed, Problem } from "./settings.ts";

export function* chatProblems(settings: Parsed): Generator<Problem> {
  const { telegram } = settings.chat;
  if (!telegram) return;
  for (const [name, { telegramToken }] of settings.agents) {
    if (telegramToken !== telegram.token) continue;
    const message = `is also in agents.${name}.env. Two programs cannot share one bot: remove it there, or make another.`;
    yield { path: ["chat", "telegram", "token"], message };
  }
  for (const [id, user] of telegram.users)
    for (const [key, message] of faultsIn(settings, user, telegram.users))
      yield { path: ["chat", "telegram", "users", id, ...key], message };
}

function* faultsIn(settings: Parsed, user: ChatUser, users: ReadonlyMap<string, ChatUser>): Generator<Fault> {
  const { caller, actor, operator, agent, shared } = user;
  const fault = ownerFault(settings, { caller, actor: actor ?? "" });
  if (fault) yield fault;
  if (operator && !settings.operators.has(operator)) yield [["operator"], notUnder(operator, "operators")];
  if (agent && !settings.agents.has(agent)) yield [["agent"], notUnder(agent, "agents")];

  // Each could have the agent tell what it remembers of the other, which nobody should find out by chance.
  const twin = [...users].find(([, other]) => other !== user && other.caller === caller && other.actor === actor);
  if (twin && !shared) {
    const advice = "Give each its own, or set `shared: true` on both.";
    yield [[], `has the same caller and actor as user ${twin[0]}, so they would share memory and budget. ${advice}`];
  }
}
