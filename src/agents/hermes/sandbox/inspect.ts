import { createRedactor } from "../../../config/redactor.ts";
import type { SandboxSettings } from "../../../config/schema/sandbox.ts";
import type { Settings } from "../../../config/settings.ts";
import type { Finding } from "../../../core/index.ts";
import { type JsonObject, objectOf } from "../../../lib/json/index.ts";
import { mountFault, usersMounts } from "../../sandboxed/plan.ts";
import { describeShared } from "../create-hermes.ts";
import { CANNOT_WORK, type HermesSettings, withoutHostTools } from "../settings.ts";
import { withheldVariables } from "./config.ts";

const warn = (text: string): Finding => ({ level: "warn", text });
const fail = (text: string): Finding => ({ level: "fail", text, inSettings: true });

/** What `check` says of an agent whose settings ask for sandboxes. `whyNot` is set if it gets none. */
export function* inspectSandbox(
  settings: Settings,
  agent: HermesSettings,
  { memory_mb, disk_mb, processes, read }: SandboxSettings,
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
  yield {
    level: "ok",
    text: `Each job runs in a sandbox of its own, ${agent.lanes} at once, with ${memory_mb} MB of memory, ${disk_mb} MB of files and ${processes} processes. A cgroup holds those if the gateway is delegated one; otherwise it watches and kills.`,
  };
  if (dropped && agent.standing) yield warn(`The standing caller has no sandbox, and gets ${without}`);

  const unfit = agent.sandboxToolsets.filter((toolset) => CANNOT_WORK.test(toolset));
  if (unfit.length > 0 && !agent.standing)
    yield fail(
      `${unfit.join(", ")} cannot work in a sandbox. Take that out of \`toolsets\`, or set \`sandbox: false\`.`,
    );
  const withheld = withheldVariables(agent, createRedactor(settings.source.secrets));
  if (withheld.length > 0 && !agent.standing)
    yield warn(
      `No secret goes into a sandbox, so its jobs do not get ${withheld.join(", ")}. Give the key to an MCP server instead.`,
    );

  const mounts = [
    ...usersMounts(settings, read, {}),
    ...[...settings.callers].flatMap(([caller, { folders }]) =>
      usersMounts(settings, [], folders).map((mount) => ({ ...mount, setting: `callers.${caller}.${mount.setting}` })),
    ),
  ];
  for (const mount of mounts) {
    const fault = mountFault(mount);
    if (fault) yield fail(`${mount.setting} names ${mount.source}, which ${fault}.`);
  }
}
