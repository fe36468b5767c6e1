import { existsSync, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { createRedactor } from "../../../config/redactor.ts";
import type { Settings } from "../../../config/settings.ts";
import { type Finding, messageOf } from "../../../core/index.ts";
import { expandHome, isWithin } from "../../../lib/files.ts";
import { systemMounts } from "../../../sandbox/mounts.ts";
import { fail, inspectSandboxed, warn } from "../inspect.ts";
import { usersMounts } from "../plan.ts";
import { findInstallation } from "./installation.ts";
import { withoutSecrets } from "./program.ts";
import type { CustomSettings } from "./settings.ts";

export async function inspectCustom(settings: Settings, name: string): Promise<Finding[]> {
  const agent = settings.agents.get(name) as CustomSettings;
  const given = withoutSecrets(agent, createRedactor(settings.source.secrets));
  const blanked = (["args", "files"] as const).filter((key) => !isDeepStrictEqual(given[key], agent[key]));
  return [
    ...(await inspectProgram(settings, agent).catch((error) => [fail(messageOf(error))])),
    ...(await inspectSandboxed(settings, agent)),
    ...blanked.map((key) =>
      warn(`No secret goes into a sandbox, so one in its \`${key}\` is blanked out. Its model needs no key.`),
    ),
  ];
}

async function inspectProgram(settings: Settings, agent: CustomSettings): Promise<Finding[]> {
  const { command, mounts } = await findInstallation(settings, agent);
  const [program, ...args] = command;
  const shown = [...systemMounts(), ...mounts, ...usersMounts(settings, agent.sandbox.read, {})];
  const isSeen = (arg: string) => isAbsolute(arg) && shown.some(({ target }) => isWithin(target, arg));
  const isFile = (path: string) => existsSync(path) && statSync(path).isFile();
  const unseen = args.filter((arg) => isFile(resolve(settings.source.folder, expandHome(arg))) && !isSeen(arg));
  const remedy = "Name a file in `args` as ./FILE, from the settings' folder.";
  return [
    { level: "ok", text: `Its program is ${program}.` },
    ...(unseen.length > 0 ? [warn(`Its jobs do not see ${unseen.join(", ")}. ${remedy}`)] : []),
  ];
}
