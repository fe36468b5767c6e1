import { isDeepStrictEqual } from "node:util";
import { createRedactor } from "../../../config/redactor.ts";
import type { Settings } from "../../../config/settings.ts";
import { type Finding, messageOf } from "../../../core/index.ts";
import { fail, inspectSandboxed, warn } from "../inspect.ts";
import { findInstallation } from "./installation.ts";
import { withoutSecrets } from "./program.ts";
import type { CustomSettings } from "./settings.ts";

export async function inspectCustom(settings: Settings, name: string): Promise<Finding[]> {
  const agent = settings.agents.get(name) as CustomSettings;
  const given = withoutSecrets(agent, createRedactor(settings.source.secrets));
  const blanked = (["args", "files"] as const).filter((key) => !isDeepStrictEqual(given[key], agent[key]));
  return [
    await findInstallation(settings, agent).then(
      ({ command }): Finding => ({ level: "ok", text: `Its program is ${command[0]}.` }),
      (error) => fail(messageOf(error)),
    ),
    ...(await inspectSandboxed(settings, agent)),
    ...blanked.map((key) =>
      warn(`No secret goes into a sandbox, so one in its \`${key}\` is blanked out. Its model needs no key.`),
    ),
  ];
}
