import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Keys } from "../../config/keys.ts";
import { readText } from "../../config/read-text.ts";
import { modelOf } from "../../config/schema/agents.ts";
import type { Settings } from "../../config/settings.ts";
import { type Finding, messageOf } from "../../core/index.ts";
import { type JsonObject, objectOf } from "../../lib/json/index.ts";
import { lacksModel, otherProviderEdits, usesLanes } from "./config/edits.ts";
import { CONFIG_FILE } from "./config/write-home.ts";
import { planConnection } from "./connect.ts";
import { describeShared, whyShared } from "./create-hermes.ts";
import { findHermes, HERMES_VERSION, programAt } from "./install.ts";
import { HermesError, runsApi } from "./runs-api.ts";
import { inspectSandbox } from "./sandbox/inspect.ts";
import { type HermesSettings, hermesIn, MIN_CONTEXT, ON_HOST, SHARED_TOOLSETS } from "./settings.ts";
import { workOutsideJobs } from "./users-setup/outside-jobs.ts";
import { RECONNECT, requireLane } from "./warm-up.ts";

const ANSWER_MS = 15_000;
const PROVIDER_KEY = /^(OPENROUTER|OPENAI|ANTHROPIC|NOUS|GEMINI|GOOGLE|DEEPSEEK|XAI|KIMI|GLM|MINIMAX)_(API_KEY|TOKEN)$/;

type Given = { readonly settings: Settings; readonly keys: Keys };
const warn = (text: string): Finding => ({ level: "warn", text });

/** What can be seen of an agent, and of the ways around us that it has. `home` holds an attached Hermes's config. */
export async function inspectAgent(given: Given, name: string, { home }: { home?: string } = {}): Promise<Finding[]> {
  const agent = hermesIn(given.settings, name);
  if (!agent) return [{ level: "fail", text: `agents.${name} is not in the settings.` }];
  const ignored = "Its `env` and `config` reach only a managed Hermes, and are ignored.";
  const unmetered = "It has no lanes: time limits and cancel hold, and money, step and tool limits do not.";
  const noModel = `It has no model, so no job can run. Add models.${modelOf(agent)} to the settings.`;
  return [
    ...(lacksModel(given.settings, agent) ? [{ level: "fail", text: noModel, inSettings: true } as const] : []),
    ...(agent.url
      ? await inspectRunning(agent, agent.url)
      : inspectManaged(given.settings, agent, await whyShared(given.settings, agent))),
    ...(agent.url && usesLanes(agent) ? inspectHome(given, name, home) : []),
    ...(agent.url && !agent.standing && home !== undefined ? inspectOwnWork(agent, home) : []),
    ...(agent.url && Object.keys({ ...agent.env, ...agent.config }).length > 0 ? [warn(ignored)] : []),
    ...(agent.lanes === 0 ? [warn(unmetered)] : []),
  ];
}

function* inspectManaged(
  settings: Settings,
  agent: HermesSettings,
  whyNoSandbox: string | undefined,
): Generator<Finding> {
  const program = findHermes(agent);
  if (program === undefined) {
    yield warn(`Hermes ${HERMES_VERSION} is not installed yet. \`serve\` installs it, with Python 3.11 to 3.13.`);
  } else if (isAbsolute(programAt(program, settings, agent)) && existsSync(programAt(program, settings, agent))) {
    yield { level: "ok", text: `Managed: ${program}.` };
  } else {
    yield {
      level: "fail",
      text: `Its \`command\`, ${program}, was not found. Remove it to have Hermes installed for you.`,
    };
  }
  const context = settings.models.get(modelOf(agent))?.context_length;
  if (context !== undefined && context < MIN_CONTEXT)
    yield warn(`Hermes needs a context of ${MIN_CONTEXT.toLocaleString("en")} tokens, and its model has ${context}.`);

  const config = agent.config as JsonObject;
  if (agent.sandbox) yield* inspectSandbox(settings, agent, agent.sandbox, whyNoSandbox);
  else {
    yield { level: "ok", text: describeShared(agent, whyNoSandbox ?? "") };
    yield* inspectToolsets(agent.toolsets, config);
  }
  if (!usesLanes(agent)) return;
  if (whyNoSandbox || agent.standing) yield* inspectKeys(Object.keys(agent.env));
  const ignored = [
    ...otherProviderEdits(config).map(({ path }) => path.join(".")),
    ...Object.keys(objectOf(config.mcp_servers)).map((server) => `mcp_servers.${server}`),
  ];
  if (ignored.length > 0)
    yield warn(`These would go around Propylon, so its \`config\` is used without them: ${ignored.join(", ")}.`);
}

async function inspectRunning(agent: HermesSettings, url: string): Promise<Finding[]> {
  const api = runsApi(url, agent.api_key, AbortSignal.timeout(ANSWER_MS));
  try {
    await api.check();
    const version = await api.version().catch(() => undefined);
    const findings: Finding[] = [{ level: "ok", text: `Attached: Hermes ${version ?? "of unknown version"} answers.` }];
    if (agent.lanes > 0) {
      if (version !== HERMES_VERSION) findings.push(warn(`Lanes are tested against Hermes ${HERMES_VERSION} only.`));
      await requireLane(api, agent.lanes).catch((error) => findings.push({ level: "fail", text: messageOf(error) }));
    }
    const toolsets = await api.toolsets().catch(() => undefined);
    if (!toolsets) return [...findings, { level: "skip", text: "Hermes did not list its toolsets." }];
    return [
      ...findings,
      ...inspectToolsets(
        toolsets.flatMap(({ name, enabled }) => (enabled ? name : [])),
        {},
      ),
    ];
  } catch (error) {
    const isDown = error instanceof HermesError && (error.status ?? 500) >= 500;
    return [{ level: "fail", text: messageOf(error), ...(isDown && { unreachable: true }) }];
  }
}

function inspectHome(given: Given, name: string, home: string | undefined): Finding[] {
  if (home === undefined || !existsSync(join(home, CONFIG_FILE))) {
    const unseen = "fallback providers and MCP servers that it reaches directly";
    return [{ level: "skip", text: `Hermes's config.yaml is not at hand, and its API does not show ${unseen}.` }];
  }
  try {
    const { file, changed, switchedOff } = planConnection(given, name, home);
    const envFile = existsSync(join(home, ".env")) ? readText(join(home, ".env")) : "";
    return [
      changed
        ? warn(`${file} is not as lanes need it. ${RECONNECT}`)
        : { level: "ok", text: `${file} leads through Propylon.` },
      ...switchedOff.map((what) => warn(`Still on: ${what}.`)),
      ...inspectKeys([...envFile.matchAll(/^\s*(?:export\s+)?(\w+)=\S/gm)].map(([, key = ""]) => key)),
    ];
  } catch (error) {
    return [{ level: "fail", text: messageOf(error) }];
  }
}

function inspectOwnWork({ lanes }: HermesSettings, home: string): Finding[] {
  try {
    const work = workOutsideJobs(home).join(" and ");
    const then = lanes > 0 ? "get no model once it is connected, and fail" : "have no budget, rules or record here";
    const fix = "Name the caller that they act as in `standing`, and run `propylon connect hermes`.";
    return work ? [warn(`Hermes has ${work}, and the agent has no \`standing\`, so those turns ${then}. ${fix}`)] : [];
  } catch (error) {
    return [{ level: "skip", text: `Hermes's chat and cron were not looked at: ${messageOf(error)}` }];
  }
}

function* inspectToolsets(toolsets: readonly string[], config: JsonObject): Generator<Finding> {
  const backend = objectOf(config.terminal).backend ?? "local";
  const sandboxed = backend === "local" ? [] : ["terminal", "file", "code_execution"];
  const onHost = toolsets.filter((toolset) => ON_HOST.test(toolset) && !sandboxed.includes(toolset));
  if (onHost.length > 0) {
    yield warn(
      `A job that may use ${onHost.join(", ")} acts on Hermes's host, where it can read Hermes's keys and go around every limit. ` +
        "Have Propylon manage Hermes, without `sandbox: false`, to give each job a sandbox.",
    );
  }
  const shared = toolsets.filter((toolset) => SHARED_TOOLSETS.includes(toolset));
  if (shared.length > 0)
    yield warn(`With ${shared.join(" and ")} on, text passes from one owner's job into another's.`);
}

function* inspectKeys(names: readonly string[]): Generator<Finding> {
  const keys = names.filter((name) => PROVIDER_KEY.test(name));
  if (keys.length > 0) yield warn(`Hermes holds ${keys.join(", ")}, and can spend on that provider past every budget.`);
}
