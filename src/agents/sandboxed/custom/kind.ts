import type { AgentKind } from "../../kind.ts";
import { customHome } from "./home.ts";
import type { Protocol } from "./program.ts";
import { type CustomSettings, customSettings } from "./settings.ts";

/** A kind whose program the user names and configures. Such kinds differ only in how we talk to it. */
export const customKind = (name: string, load: () => Promise<Protocol>): AgentKind<CustomSettings> => ({
  name,
  schema: customSettings(name),
  verbatim: ["files"],
  commonTools: ["network_connect", "home_update"],
  home: customHome,
  async create(parts, agent, entry) {
    const { createSandboxedAgent } = await import("../create-agent.ts");
    const { customProgram } = await import("./program.ts");
    return createSandboxedAgent(parts, customProgram(parts, agent, entry, await load()));
  },
  check: async ({ settings }, agent) => (await import("./inspect.ts")).inspectCustom(settings, agent),
});
