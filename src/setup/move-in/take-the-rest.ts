import type { Block } from "../draft.ts";
import { grantTools, lackingFor, type ServerNames } from "./grant-tools.ts";
import { FIRST, type Move } from "./move.ts";
import { takeBot } from "./take-bot.ts";
import { takeSchedules } from "./take-schedules.ts";

/** Offers what the agent has beside its model and servers. Returns whether its home is to be copied. */
export async function takeTheRest(move: Move, servers: ServerNames): Promise<boolean> {
  const { setup, draft } = move;
  const { inWords } = setup.home;
  if (servers.size > 0) move.taken.push(`the MCP servers ${[...servers.keys()].join(", ")}`);
  const hasHome = inWords !== "" && (await move.offer(`its ${inWords}`));
  const owners = await takeBot(move);
  const lacking = lackingFor(setup, [...owners.values()]);
  await takeSchedules(move, { owners, lacking, servers, hasHome });
  // Whoever takes nothing starts afresh, with every tool.
  if (!hasHome && move.taken.length === 0) return false;
  grantTools(move, lacking, servers);
  Object.assign((draft.settings.agents as Block)[FIRST.agent] as Block, { config: setup.config });
  return hasHome;
}
