import { createRedactor } from "../../../config/redactor.ts";
import type { SandboxSettings } from "../../../config/schema/sandbox.ts";
import type { Settings } from "../../../config/settings.ts";
import type { Finding } from "../../../core/index.ts";
import { type JsonObject, objectOf } from "../../../lib/json/index.ts";
import { describeLimits, fail, inspectEnv, inspectMounts, warn } from "../../sandboxed/inspect.ts";
import { describeShared } from "../create-hermes.ts";
import { CANNOT_WORK, type HermesSettings, withoutHostTools } from "../settings.ts";
import { sandboxEnv } from "./config.ts";

/** What `check` says of an agent whose settings ask for sandboxes. `whyNot` is set if it gets none. */
export function* inspectSandbox(
  settings: Settings,
  agent: HermesSettings,
  limits: SandboxSettings,
  whyNot: string | undefined,
): Generator<Finding> {
  const backend = objectOf((agent.config as JsonObject).terminal).backend ?? agent.env.TERMINAL_ENV ?? "local";
  if (backend !== "local")
    yield fail(
      `Its ${backend} terminal cannot work in a sandbox, which has a terminal of its own. Remove \`terminal\` from its \`config\`, or set \`sandbox: false\`.`,
    );

  const { toolsets } = withoutHostTools(agent, { sharedByOwners: whyNot !== undefined });
  const dropped = agent.toolsets.filter((toolset) => !toolsets.includes(toolset)).join(", ");
  const without = `${dropped} only with \`sandbox: false\`, under which no limit holds against them.`;
  if (whyNot) {
    yield warn(`${describeShared(agent, whyNot)} Until then they have no terminal, files, folders or memory.`);
    if (dropped) yield warn(`Outside a sandbox it gets ${without}`);
    return;
  }
  yield describeLimits(agent.lanes, limits);
  if (dropped && agent.standing) yield warn(`The standing caller has no sandbox, and gets ${without}`);

  const unfit = agent.sandboxToolsets.filter((toolset) => CANNOT_WORK.test(toolset));
  if (unfit.length > 0 && !agent.standing)
    yield fail(
      `${unfit.join(", ")} cannot work in a sandbox. Take that out of \`toolsets\`, or set \`sandbox: false\`.`,
    );
  if (!agent.standing) yield* inspectEnv(agent.env, sandboxEnv(agent, createRedactor(settings.source.secrets)));
  yield* inspectMounts(settings, limits);
}
