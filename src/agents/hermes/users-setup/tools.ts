import { objectOf } from "../../../lib/json/index.ts";
import type { SwitchedOff } from "../../users-setup.ts";
import { SANDBOX_TOOLSETS } from "../settings.ts";
import { type Folder, listOf } from "./folder.ts";

/** What each of Hermes's toolsets is here. Ours go with those that need them. */
const TOOLS: Readonly<Record<string, readonly string[]>> = {
  ...SANDBOX_TOOLSETS,
  terminal: [...SANDBOX_TOOLSETS.terminal, "dangerous_command", "network_connect"],
  code_execution: [...SANDBOX_TOOLSETS.code_execution, "network_connect"],
  web: [...SANDBOX_TOOLSETS.web, "network_connect"],
  memory: [...SANDBOX_TOOLSETS.memory, "home_update"],
  skills: [...SANDBOX_TOOLSETS.skills, "home_update"],
  cronjob: ["schedule_*"],
};
const ALL = Object.keys(TOOLS);

/** Names that stand for several toolsets. */
function toolsetsIn(name: string): readonly string[] {
  if (name === "safe") return ["web", "vision"];
  if (name === "search") return ["web"];
  if (name === "debugging") return ["terminal", "web", "file"];
  if (name === "hermes-webhook") return ["web", "vision"];
  if (name === "coding" || name === "hermes-acp") return ALL.filter((toolset) => toolset !== "cronjob");
  return /^(hermes-.+|all|\*)$/.test(name) ? ALL : [name];
}

/** What Hermes does not have on a platform. `own` is a cron job's list, which takes the place of the platform's. */
export function switchedOff({ config }: Folder, platform: string, own: readonly string[] = []): SwitchedOff {
  const forPlatform = objectOf(config.platform_toolsets)[platform];
  const listed = own.length > 0 ? own : Array.isArray(forPlatform) ? listOf(forPlatform) : ["all"];
  const { memory_enabled, user_profile_enabled } = objectOf(config.memory);
  const disabled = [
    ...listOf(objectOf(config.agent).disabled_toolsets).flatMap(toolsetsIn),
    ...(memory_enabled === false && user_profile_enabled === false ? ["memory"] : []),
  ];
  const on = listed.flatMap(toolsetsIn).filter((toolset) => !disabled.includes(toolset));
  const granted = ALL.filter((toolset) => on.includes(toolset)).flatMap((toolset) => TOOLS[toolset] ?? []);

  const servers = Object.keys(objectOf(config.mcp_servers));
  const isIn = (names: readonly string[], server: string) => names.includes(server) || names.includes(`mcp-${server}`);
  // A list that names no server has them all.
  const hasAll = !servers.some((server) => isIn(listed, server));
  return {
    tools: [...new Set(Object.values(TOOLS).flat())].filter((tool) => !granted.includes(tool)),
    servers: servers.filter(
      (server) => listed.includes("no_mcp") || isIn(disabled, server) || !(hasAll || isIn(listed, server)),
    ),
  };
}
