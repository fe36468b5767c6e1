import type { Settings } from "../../config/settings.ts";
import { type Finding, messageOf } from "../../core/index.ts";
import { fail, inspectSandboxed } from "../sandboxed/inspect.ts";
import type { Node } from "../sandboxed/node.ts";
import { findNode } from "./find-node.ts";
import { isInstalled, OPENCLAW_VERSION, openclawFolder } from "./install.ts";
import type { OpenClawSettings } from "./settings.ts";

export async function inspectOpenClaw(settings: Settings, name: string): Promise<Finding[]> {
  const agent = settings.agents.get(name) as OpenClawSettings;
  const program = await findNode(agent.node).then(describe, (error) => fail(messageOf(error)));
  return [program, ...(await inspectSandboxed(settings, agent))];
}

function describe({ version, program }: Node): Finding {
  const state = isInstalled() ? "is installed" : "will be installed at the first start,";
  return {
    level: "ok",
    text: `OpenClaw ${OPENCLAW_VERSION} ${state} in ${openclawFolder()}. Its Node is ${program}, ${version}.`,
  };
}
