import { once } from "node:events";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { modelOf } from "../../config/schema/agents.ts";
import type { Context } from "../../context.ts";
import { inPlace } from "../../sandbox/mounts.ts";
import type { Sandbox } from "../../sandbox/start-sandbox.ts";
import { answerTo, withHistory } from "../sandboxed/conversation.ts";
import type { Node } from "../sandboxed/node.ts";
import { requireModel, SYSTEM_PATH } from "../sandboxed/plan.ts";
import type { Program } from "../sandboxed/program.ts";
import { readOutput } from "../sandboxed/read-output.ts";
import { envWithoutSecrets } from "../sandboxed/secrets.ts";
import { CONFIG_FILE, openclawConfig, RELAY } from "./config.ts";
import { findNode } from "./find-node.ts";
import { openclawHome } from "./home.ts";
import { installOpenClaw } from "./install.ts";
import type { OpenClawSettings } from "./settings.ts";
import { GRANTED_AS, listOnly, TOOLSETS } from "./tools.ts";

const LAUNCHER = {
  source: fileURLToPath(new URL("launcher.mjs", import.meta.url)),
  target: "/run/propylon/launcher.mjs",
};
/** What its package exports as `openclaw/plugin-sdk/agent-runtime`. */
const RUNTIME = "openclaw/dist/plugin-sdk/agent-runtime.js";

const ENV = {
  OPENCLAW_OFFLINE: "1",
  // It would try to write to /proc before each command, and show its model that it cannot.
  OPENCLAW_CHILD_OOM_SCORE_ADJ: "0",
};

export function openclawProgram({ settings }: Context, name: string, agent: OpenClawSettings): Program {
  let node: Node | undefined;

  return {
    name,
    model: modelOf(agent),
    slots: agent.lanes,
    limits: agent.sandbox,
    home: openclawHome,
    housekeeping: ["openclaw.ai", "*.openclaw.ai"],
    habits: { relay: RELAY, plainCallIds: true, isSilent: true, listOnly },
    toolsets: TOOLSETS,
    stableName: (tool) => GRANTED_AS.get(tool) ?? tool,

    async launch(_, options) {
      const model = requireModel(settings.current, agent);
      node ??= await findNode(agent.node);
      const packages = await installOpenClaw(node, options);
      const env = envWithoutSecrets(agent.env, settings.redact);
      const PATH = [env.PATH, dirname(node.program), SYSTEM_PATH].filter(Boolean).join(":");
      return {
        command: [node.program, LAUNCHER.target, join(packages, RUNTIME)],
        env: { ...env, ...ENV, PATH },
        files: { [CONFIG_FILE]: JSON.stringify(openclawConfig(model)) },
        mounts: [LAUNCHER, ...[packages, ...node.files].map(inPlace)],
        hidden: [],
      };
    },

    async warmUp(sandbox) {
      await isWarm(sandbox);
      return {
        toolsets: TOOLSETS,
        async run({ task, history, instructions, env }) {
          const message = withHistory(task, history, requireModel(settings.current, agent).context_length);
          sandbox.stdin.end(JSON.stringify({ message, instructions, env }));
          return answerTo(task, await readOutput(sandbox, () => {}));
        },
        review: async () => {},
      };
    },
  };
}

async function isWarm({ stdout }: Sandbox): Promise<void> {
  await once(stdout, "readable");
  if (String(stdout.read()) !== "\n") throw new Error("OpenClaw did not warm up.");
}
