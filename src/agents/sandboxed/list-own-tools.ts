import type { Context } from "../../context.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { AGENT_API } from "../../models/apis/index.ts";
import type { Guest, ServeSocket } from "../../sandbox/guest.ts";
import { REFUSED } from "./own-tools.ts";
import { planSandbox } from "./plan.ts";
import type { Program } from "./program.ts";
import { startAgent } from "./start-agent.ts";

/** The MCP definitions of the tools that an agent offers its model as it warms up. It starts a sandbox to see them. */
export async function listOwnTools(
  parts: Context & { serveSocket: ServeSocket },
  program: Program,
): Promise<JsonObject[]> {
  let tools: JsonObject[] = [];
  const overhear = (guest: Guest): Guest => ({
    ...guest,
    callModel(posted, how) {
      const offered = AGENT_API.toolsIn(posted.body).filter(({ name }) => name !== REFUSED);
      if (offered.length > 0) tools = offered.map(({ name, definition }) => ({ name, ...definition }));
      return guest.callModel(posted, how);
    },
  });
  const serveSocket: ServeSocket = (socket, guest) => parts.serveSocket(socket, () => overhear(guest()));
  const plan = await planSandbox(parts.settings.current, program, {}, {});
  const { sandbox } = await startAgent({ ...parts, serveSocket }, program, plan, new AbortController().signal);
  await sandbox.close();
  return tools;
}
