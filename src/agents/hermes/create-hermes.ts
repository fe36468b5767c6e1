import { existsSync } from "node:fs";
import type { Settings } from "../../config/settings.ts";
import { messageOf } from "../../core/index.ts";
import { findBubblewrap } from "../../sandbox/bubblewrap.ts";
import type { Agent, AgentKind, AgentParts } from "../kind.ts";
import { createSandboxedAgent } from "../sandboxed/create-agent.ts";
import { listOwnTools } from "../sandboxed/list-own-tools.ts";
import { findHermes, programAt } from "./install.ts";
import { inspectInstallation } from "./sandbox/installation.ts";
import { hermesProgram } from "./sandbox/program.ts";
import { type HermesSettings, withoutHostTools } from "./settings.ts";
import { createSharedHermes } from "./shared-hermes.ts";

/** Why an agent's jobs get no sandboxes, and what to do about it; undefined when they do. */
export async function whyShared(settings: Settings, agent: HermesSettings): Promise<string | undefined> {
  if (agent.url) return "It is attached.";
  if (agent.lanes === 0) return "It has `lanes: 0`.";
  if (!agent.sandbox) return "It has `sandbox: false`.";
  const bubblewrap = await findBubblewrap();
  if (typeof bubblewrap !== "string") return `${bubblewrap.why} ${bubblewrap.remedy}`;
  const program = findHermes(agent);
  // The private one is always fit, and one that is missing is down either way.
  if (program === undefined || !existsSync(programAt(program, settings, agent))) return undefined;
  return inspectInstallation(programAt(program, settings, agent)).then(
    () => undefined,
    (error) => `${messageOf(error)} Set \`command\` to the hermes in the bin folder of its Python environment.`,
  );
}

export const describeShared = ({ lanes }: HermesSettings, why: string): string =>
  `Its jobs have no sandboxes, and share one Hermes${lanes > 0 ? ` on ${lanes} lane${lanes === 1 ? "" : "s"}` : ""}. ${why}`;

/** Those that it has in a sandbox. One that is not installed yet is not installed for this. */
export const ownToolsOf: Required<AgentKind<HermesSettings>>["ownTools"] = async (parts, name, agent) => {
  const { current } = parts.settings;
  const program = findHermes(agent);
  const isThere = program !== undefined && existsSync(programAt(program, current, agent));
  if (!isThere || !agent.sandbox || (await whyShared(current, agent))) return [];
  return listOwnTools(parts, hermesProgram(parts, name, agent, agent.sandbox));
};

export async function createHermes(parts: AgentParts, name: string, agent: HermesSettings): Promise<Agent> {
  const why = await whyShared(parts.settings.current, agent);
  if (why || !agent.sandbox) {
    const onLanes = agent.sandbox ? withoutHostTools(agent, { sharedByOwners: true }) : agent;
    return createSharedHermes(parts, name, onLanes, { name, mode: describeShared(agent, why ?? "") });
  }
  const sandboxed = createSandboxedAgent(parts, hermesProgram(parts, name, agent, agent.sandbox));
  if (agent.standing === undefined) return sandboxed;

  // Its chat and its clock need a Hermes that stays, and that one runs no job.
  const onLane = { ...withoutHostTools(agent, { sharedByOwners: false }), lanes: 0 };
  const mode = `Turns outside a job act as ${agent.standing}, with no sandbox and no tool that reaches the host.`;
  const standing = createSharedHermes(parts, name, onLane, { name: `${name}.standing`, mode });
  return {
    ...sandboxed,
    enter: standing.enter,
    outdatedBy: standing.outdatedBy,
    standingHealth: standing.health,
    start: async () => void (await Promise.all([sandboxed.start(), standing.start()])),
    stop: async () => void (await Promise.all([sandboxed.stop(), standing.stop()])),
  };
}
