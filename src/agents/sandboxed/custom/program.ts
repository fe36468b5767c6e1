import { modelOf } from "../../../config/schema/agents.ts";
import type { Context } from "../../../context.ts";
import type { JsonObject } from "../../../lib/json/index.ts";
import type { Mount } from "../../../sandbox/mounts.ts";
import type { Sandbox } from "../../../sandbox/start-sandbox.ts";
import { answerTo, withHistory } from "../conversation.ts";
import { cue, onCue } from "../on-cue.ts";
import { requireModel, SYSTEM_PATH } from "../plan.ts";
import type { Program } from "../program.ts";
import { blankSecrets, envWithoutSecrets } from "../secrets.ts";
import { customHome } from "./home.ts";
import { findInstallation } from "./installation.ts";
import type { CustomSettings } from "./settings.ts";

export interface Question {
  /** The task, after the session's earlier turns. */
  readonly prompt: string;
  readonly instructions: string;
}

/** How we talk to a program on its stdin and stdout. */
export interface Protocol {
  /** Files of ours that it may need. */
  readonly mounts: readonly Mount[];
  /** Resolves with the answer of a program that has just been started. Rejects with a sentence for the job's owner. */
  ask(sandbox: Sandbox, question: Question, onText: (text: string) => void): Promise<string>;
}

export function customProgram({ settings }: Context, name: string, agent: CustomSettings, protocol: Protocol): Program {
  return {
    name,
    model: modelOf(agent),
    slots: agent.lanes,
    limits: agent.sandbox,
    home: customHome(agent),
    housekeeping: agent.housekeeping,
    toolsets: {},
    stableName: (tool) => tool,

    async launch() {
      const { current, redact } = settings;
      requireModel(current, agent);
      const { args, files } = withoutSecrets(agent, redact);
      const { command, mounts, nodeFolder } = await findInstallation(current, { ...agent, args });
      const env = envWithoutSecrets(agent.env, redact);
      const PATH = [env.PATH, nodeFolder, SYSTEM_PATH].filter(Boolean).join(":");
      return {
        command: onCue(command),
        env: { ...env, PATH },
        files: Object.fromEntries(Object.entries(files).map(([path, content]) => [path, asText(content)])),
        mounts: [...mounts, ...protocol.mounts],
        hidden: [],
      };
    },

    warmUp: async (sandbox) => ({
      toolsets: {},
      async run({ task, history, instructions, env }, onText) {
        const prompt = withHistory(task, history, requireModel(settings.current, agent).context_length);
        cue(sandbox, { ...env, PROPYLON_INSTRUCTIONS: instructions });
        return answerTo(task, await protocol.ask(sandbox, { prompt, instructions }, onText));
      },
      review: async () => {},
    }),
  };
}

export const withoutSecrets = ({ args, files }: CustomSettings, redact: (text: string) => string) =>
  blankSecrets({ args, files: files as Record<string, string | JsonObject> }, redact);

const asText = (content: string | JsonObject) => (typeof content === "string" ? content : JSON.stringify(content));
