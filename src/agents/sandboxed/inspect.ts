// What `check` says of any agent's sandboxes.

import { createRedactor } from "../../config/redactor.ts";
import { type AgentSettings, modelOf } from "../../config/schema/agents.ts";
import type { SandboxSettings } from "../../config/schema/sandbox.ts";
import type { Settings } from "../../config/settings.ts";
import type { Finding } from "../../core/index.ts";
import { findBubblewrap } from "../../sandbox/bubblewrap.ts";
import { mountFault, usersMounts, withoutModel, withoutSandboxes } from "./plan.ts";
import { envWithoutSecrets } from "./secrets.ts";

export const warn = (text: string): Finding => ({ level: "warn", text });
export const fail = (text: string): Finding => ({ level: "fail", text, inSettings: true });

export const describeLimits = (lanes: number, { memory_mb, disk_mb, processes }: SandboxSettings): Finding => ({
  level: "ok",
  text: `Each job runs in a sandbox of its own, ${lanes} at once, with ${memory_mb} MB of memory, ${disk_mb} MB of files and ${processes} processes. A cgroup holds those if the gateway is delegated one; otherwise it watches and kills.`,
});

export function* inspectEnv(env: object, passed: object): Generator<Finding> {
  const withheld = Object.keys(env).filter((name) => !Object.hasOwn(passed, name));
  if (withheld.length > 0)
    yield warn(
      `No secret goes into a sandbox, so its jobs do not get ${withheld.join(", ")}. Give the key to an MCP server instead.`,
    );
}

export function* inspectMounts(settings: Settings, { read }: SandboxSettings): Generator<Finding> {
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

/** For an agent that runs only in sandboxes. */
export async function inspectSandboxed(
  settings: Settings,
  agent: AgentSettings & { readonly sandbox: SandboxSettings; readonly env: Readonly<Record<string, string>> },
): Promise<Finding[]> {
  const bubblewrap = await findBubblewrap();
  return [
    typeof bubblewrap === "string" ? describeLimits(agent.lanes, agent.sandbox) : fail(withoutSandboxes(bubblewrap)),
    ...(settings.models.has(modelOf(agent)) ? [] : [fail(withoutModel(settings, agent))]),
    ...inspectEnv(agent.env, envWithoutSecrets(agent.env, createRedactor(settings.source.secrets))),
    ...inspectMounts(settings, agent.sandbox),
  ];
}
