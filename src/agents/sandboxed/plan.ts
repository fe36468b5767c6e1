import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type AgentSettings, modelOf } from "../../config/schema/agents.ts";
import type { ModelSettings } from "../../config/schema/models.ts";
import type { Settings } from "../../config/settings.ts";
import { expandHome, realPath } from "../../lib/files.ts";
import { findBubblewrap, type NoSandbox } from "../../sandbox/bubblewrap.ts";
import { MODEL_NAME } from "../../sandbox/guest.ts";
import { identityOf, inPlace, type Mount, privatePaths, readOnly, systemMounts } from "../../sandbox/mounts.ts";
import { type SandboxPlan, SOCKET_URL } from "../../sandbox/start-sandbox.ts";
import type { InstallOptions } from "../kind.ts";
import type { Program } from "./program.ts";

export type Folders = Readonly<Record<string, string>>;

/** Two plans with one `key` make the same sandbox. */
export type KeyedPlan = SandboxPlan & { readonly key: string };

export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";

const PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

/** How a program finds the socket. Its libraries want a key, and any will do. */
export const SOCKET_ENV = {
  ...Object.fromEntries(PROXIES.map((name) => [name, SOCKET_URL])),
  ...directHosts([]),
  NODE_USE_ENV_PROXY: "1",
  OPENAI_BASE_URL: `${SOCKET_URL}/v1`,
  OPENAI_API_KEY: "unused",
  ANTHROPIC_BASE_URL: SOCKET_URL,
  ANTHROPIC_API_KEY: "unused",
  PROPYLON_MODEL: MODEL_NAME,
  PROPYLON_MCP_URL: `${SOCKET_URL}/mcp`,
};

/** Loopback is the sandbox's own, but for a name by which the caller's `hosts` lets it reach this machine's. */
export function directHosts(hosts: readonly string[]): Record<string, string> {
  const isListed = (name: string) => hosts.some((entry) => entry.toLowerCase().replace(/:\d+$/, "") === name);
  const direct = [new URL(SOCKET_URL).hostname, ...["localhost", "127.0.0.1"].filter((name) => !isListed(name))].join();
  return { NO_PROXY: direct, no_proxy: direct };
}

/** What the settings add to a job's view of this machine, each with the setting that names it. */
export function usersMounts({ source }: Settings, read: readonly string[], folders: Folders) {
  const locate = (path: string) => resolve(source.folder, expandHome(path));
  const mounts: (Mount & { readonly setting: string })[] = [
    ...read.map((path) => ({ ...inPlace(locate(path)), setting: "sandbox.read" })),
    ...Object.entries(folders).map(([name, path]) => ({
      source: locate(path),
      target: `/folders/${name}`,
      setting: `folders.${name}`,
    })),
  ];
  return mounts;
}

export const withoutModel = ({ source }: Settings, agent: AgentSettings): string =>
  `There is no model. Add models.${modelOf(agent)} to ${source.file}, with a backend such as ` +
  '{ url: "http://127.0.0.1:11434/v1", model: NAME, price: free }, and run `propylon reload`.';

export function requireModel(settings: Settings, agent: AgentSettings): ModelSettings {
  const model = settings.models.get(modelOf(agent));
  if (!model) throw new Error(withoutModel(settings, agent));
  return model;
}

export const withoutSandboxes = ({ why, remedy }: NoSandbox): string => `It runs only in sandboxes. ${why} ${remedy}`;

/** Throws a sentence for the operator. */
export async function planSandbox(
  settings: Settings,
  program: Program,
  folders: Folders,
  options: InstallOptions,
): Promise<KeyedPlan> {
  const bubblewrap = await findBubblewrap();
  if (typeof bubblewrap !== "string") throw new Error(withoutSandboxes(bubblewrap));
  const users = usersMounts(settings, program.limits.read, folders);
  for (const mount of users) {
    const fault = mountFault(mount);
    if (fault) throw new Error(`${mount.setting} names ${mount.source}, which ${fault}.`);
  }
  // A service's socket may appear in such a folder at any time.
  const unixSockets = users.length === 0;
  const { mounts, hidden, command, env, files } = await program.launch({ unixSockets }, options);
  const plan = {
    limits: program.limits,
    mounts: readOnly([...systemMounts(), ...mounts, ...users], [...privatePaths(settings), ...hidden]),
    unixSockets,
    env: { LANG: "C.UTF-8", ...env, ...SOCKET_ENV },
    files,
    command,
  };
  return { ...plan, key: JSON.stringify([plan, [...mounts, ...users].map(identityOf)]) };
}

/** Continues the words "It names PATH, which". */
export function mountFault({ source, target }: Mount): string | undefined {
  if (!existsSync(source)) return "does not exist";
  if (/^\/($|(proc|sys|dev)(\/|$))/.test(realPath(source))) return "would show this machine's processes or devices";
  if (/^\/(home|home\/agent|workspace|tmp|etc|folders)$/.test(target))
    return "a sandbox has of its own. Name a folder in it";
  return undefined;
}
