import { DEFAULT_KIND } from "../../agents/index.ts";
import type { SwitchedOff, UsersSetup } from "../../agents/users-setup.ts";
import { admits } from "../../lib/text/wildcard.ts";
import type { Block } from "../draft.ts";
import { FIRST, type Move } from "./move.ts";
import { type ChatOwner, GUESTS } from "./take-bot.ts";

/** Our names for the servers that were taken from the agent, by its own. */
export type ServerNames = ReadonlyMap<string, string>;

/** What each caller must lack, by its name: whatever was switched off in a place that now leads to it. */
export function lackingFor({ off }: UsersSetup, owners: readonly ChatOwner[]): Record<string, SwitchedOff> {
  const chats = (caller: string) => owners.some((owner) => owner.caller === caller);
  const places = chats(FIRST.caller) ? [off.terminal, off.telegram] : [off.terminal];
  const inAny = (kind: keyof SwitchedOff) => [...new Set(places.flatMap((place) => place[kind]))];
  return {
    [FIRST.caller]: { tools: inAny("tools"), servers: inAny("servers") },
    ...(chats(GUESTS) && { [GUESTS]: off.telegram }),
  };
}

const serversOf = ({ draft }: Move) => (draft.settings.servers ?? {}) as Record<string, Block>;
const ours = (theirs: ServerNames, names: readonly string[]) => names.flatMap((name) => theirs.get(name) ?? []);

/** A list of every tool but those in `lacks`. Of the servers it has the agent's own, unless `candidates` names others. */
export function allBut(
  move: Move,
  lacks: SwitchedOff,
  theirs: ServerNames,
  candidates = [...theirs.values()],
): string[] {
  const granted = candidates.filter((name) => !ours(theirs, lacks.servers).includes(name));
  const others = Object.keys(serversOf(move)).filter((name) => !granted.includes(name));
  // `git_*` would also grant the tools of a server named git_hub.
  const withheld = [...lacks.tools, ...others.map((name) => `${name}_`)];
  const wanted = new Set([...DEFAULT_KIND.commonTools, "schedule_*", ...granted.map((name) => `${name}_*`)]);
  return [...wanted].filter((pattern) => !withheld.some((name) => admits([pattern], name)));
}

/** Spells out the `job_tools` of each caller that may not have everything. */
export function grantTools(move: Move, lacking: Record<string, SwitchedOff>, theirs: ServerNames): void {
  const [callers, servers] = [move.draft.settings.callers as Record<string, Block>, serversOf(move)];
  for (const [caller, lacks] of Object.entries(lacking)) {
    const names = [...lacks.tools, ...ours(theirs, lacks.servers).map((name) => `${name}_*`)];
    if (names.length === 0 && caller === FIRST.caller) continue;
    // Telegram's users never had the servers of other clients.
    const candidates = caller === GUESTS ? undefined : Object.keys(servers);
    Object.assign(callers[caller] ?? {}, { job_tools: allBut(move, lacks, theirs, candidates) });
    const why = `They are switched off there, so callers.${caller}.job_tools lacks them.`;
    if (names.length > 0) move.left.push({ what: `The tools ${names.join(", ")}`, why });
  }
  // Or `me` could call it directly.
  const { terminal, telegram } = move.setup.off;
  const offEverywhere = terminal.servers.filter((name) => telegram.servers.includes(name));
  for (const name of ours(theirs, offEverywhere)) Object.assign(servers[name] ?? {}, { disabled: true });
}
