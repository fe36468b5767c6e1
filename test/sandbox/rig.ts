// The rig of test/hermes, with each job in a sandbox. The model is scripted, and the commands that it asks for are real.
import { startRig } from "../hermes/rig.ts";
import { hermesProgram } from "../support/hermes.ts";
import { callsInTurn } from "../support/scripted-model.ts";

export const sandboxedHermes = async (settings = {}) => ({ command: await hermesProgram(), ...settings });

/** `settings.agent` is added to the agent's entry. The first caller is `me`, who has every tool. */
export const startSandboxRig = ({ agent = {}, callers = {}, ...settings } = {}, options = {}) =>
  startRig(
    async () => ({
      agents: { hermes: await sandboxedHermes(agent) },
      callers: { me: { tools: ["*"] }, ...callers },
      ...settings,
    }),
    options,
  );

export const terminal = (command) => ({ name: "terminal", args: { command } });

/** A script that runs these commands, one a turn. */
export const commands = (...all) => callsInTurn(...all.map(terminal));

/** What a command printed, out of its tool's result. */
export const outputOf = (result) => JSON.parse(result).output;

export const remember = (content) => ({ name: "memory", args: { action: "add", target: "user", content } });

export const promptOf = ({ body }) => body.messages.find(({ role }) => role === "system").content;
