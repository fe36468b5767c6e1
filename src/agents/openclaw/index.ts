import type { AgentKind } from "../kind.ts";
import { openclawHome } from "./home.ts";
import { type OpenClawSettings, openclawSettings } from "./settings.ts";
import { GRANTED_AS } from "./tools.ts";

/** OpenClaw, in one version that we install and configure. */
export const openclaw: AgentKind<OpenClawSettings> = {
  name: "openclaw",
  schema: openclawSettings,
  verbatim: [],
  commonTools: [...new Set(GRANTED_AS.values()), "network_connect", "home_update"],
  home: () => openclawHome,
  async create(parts, name, entry) {
    const { createSandboxedAgent } = await import("../sandboxed/create-agent.ts");
    return createSandboxedAgent(parts, (await import("./program.ts")).openclawProgram(parts, name, entry));
  },
  check: async ({ settings }, name) => (await import("./inspect.ts")).inspectOpenClaw(settings, name),
  async install({ node }, options) {
    const { findNode } = await import("./find-node.ts");
    return (await import("./install.ts")).installOpenClaw(await findNode(node), options);
  },
};
