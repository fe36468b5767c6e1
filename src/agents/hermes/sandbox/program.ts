import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { modelOf } from "../../../config/schema/agents.ts";
import type { SandboxSettings } from "../../../config/schema/sandbox.ts";
import type { Context } from "../../../context.ts";
import { AS_TEXT } from "../../../sandbox/guest.ts";
import { HOME, WORKSPACE } from "../../../sandbox/start-sandbox.ts";
import { stableName } from "../../lanes/offered-tools.ts";
import { REFUSED } from "../../sandboxed/own-tools.ts";
import { SOCKET_ENV, SYSTEM_PATH } from "../../sandboxed/plan.ts";
import type { Program } from "../../sandboxed/program.ts";
import { maxSteps, modelNameFor, requireModel } from "../config/edits.ts";
import { CONFIG_FILE } from "../config/write-home.ts";
import { hermesHome } from "../home.ts";
import { ensureHermes, programAt } from "../install.ts";
import { CANNOT_WORK, type HermesSettings, SANDBOX_TOOLSETS } from "../settings.ts";
import { usersFiles } from "../users-files.ts";
import { ROUTE, sandboxConfig, sandboxEnv } from "./config.ts";
import { type Installation, inspectInstallation } from "./installation.ts";
import { connectRunner } from "./runner.ts";

const LAUNCHER = {
  source: fileURLToPath(new URL("launcher.py", import.meta.url)),
  target: "/run/propylon/launcher.py",
};

/** Its catalogues of models and prices, and its makers' own services. */
const HOUSEKEEPING = ["models.dev", "openrouter.ai", "nousresearch.com", "*.nousresearch.com"];

/** What a session keeps of each message. */
const KEPT_FIELDS = ["role", "content", "name", "tool_calls", "tool_call_id", "reasoning_content"];

const ENV = {
  HERMES_HOME: `${HOME}/${hermesHome.folder}`,
  HERMES_YOLO_MODE: "1",
  // A call that waits for a person's approval must not time out because it was one of several.
  HERMES_CONCURRENT_TOOL_TIMEOUT_S: "0",
  TERMINAL_ENV: "local",
  TERMINAL_CWD: WORKSPACE,
  // Hermes keeps a provider's variables from its commands, unless they are spelt so.
  _HERMES_FORCE_OPENAI_BASE_URL: SOCKET_ENV.OPENAI_BASE_URL,
  _HERMES_FORCE_OPENAI_API_KEY: SOCKET_ENV.OPENAI_API_KEY,
  _HERMES_FORCE_ANTHROPIC_BASE_URL: SOCKET_ENV.ANTHROPIC_BASE_URL,
  _HERMES_FORCE_ANTHROPIC_API_KEY: SOCKET_ENV.ANTHROPIC_API_KEY,
};

const FOR_SCRIPTS = { MPLBACKEND: "Agg", PIP_DEFAULT_TIMEOUT: "600", PIP_DISABLE_PIP_VERSION_CHECK: "1" };

export function hermesProgram(
  { settings }: Context,
  name: string,
  agent: HermesSettings,
  limits: SandboxSettings,
): Program {
  const wanted = agent.sandboxToolsets;
  let installation: Installation | undefined;

  return {
    name,
    model: modelOf(agent),
    slots: agent.lanes,
    limits,
    home: hermesHome,
    housekeeping: HOUSEKEEPING,
    habits: {},
    toolsets: Object.fromEntries(Object.entries(SANDBOX_TOOLSETS).filter(([toolset]) => wanted.includes(toolset))),
    stableName,
    warmUp: connectRunner,

    async launch({ unixSockets }, options) {
      const { current, redact } = settings;
      requireModel(current, agent);
      installation ??= await inspectInstallation(programAt(await ensureHermes(agent, options), current, agent));
      const own = sandboxEnv(agent, redact);
      const setup = {
        root: installation.root,
        agent: {
          ...ROUTE,
          model: modelNameFor(current, agent),
          api_mode: "chat_completions",
          max_iterations: maxSteps(current),
        },
        // Its scripts call Hermes back over a Unix socket.
        toolsets: wanted.filter(
          (toolset) => !CANNOT_WORK.test(toolset) && (unixSockets || toolset !== "code_execution"),
        ),
        refused: REFUSED,
        as_text: AS_TEXT,
        kept_fields: KEPT_FIELDS,
      };
      // Hermes puts its own folder first unless it is there, and pip could not write to that.
      const last = [installation.python, process.execPath].map(dirname);
      const PATH = [`${HOME}/.venv/bin`, own.PATH, SYSTEM_PATH, ...last];
      return {
        // Isolated, so that no module of the workspace is taken for one of Hermes's.
        command: [installation.python, "-I", LAUNCHER.target, JSON.stringify(setup)],
        env: { ...FOR_SCRIPTS, ...own, ...ENV, PATH: PATH.filter(Boolean).join(":") },
        files: { [`${hermesHome.folder}/${CONFIG_FILE}`]: sandboxConfig(current, agent, redact) },
        mounts: [LAUNCHER, ...installation.mounts],
        hidden: [...installation.hidden, ...usersFiles().secrets],
      };
    },
  };
}
