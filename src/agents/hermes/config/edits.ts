import { modelOf } from "../../../config/schema/agents.ts";
import type { Settings } from "../../../config/settings.ts";
import { type Json, type JsonObject, objectOf } from "../../../lib/json/index.ts";
import { aliasOf, isAlias, type LaneAddresses, STANDING_LANE } from "../../lanes/address.ts";
import { withoutModel } from "../../sandboxed/plan.ts";
import { type HermesSettings, MIN_CONTEXT } from "../settings.ts";

/** One change to Hermes's config.yaml. */
export interface Edit {
  readonly path: readonly string[];
  /** Undefined removes the key. */
  readonly value: Json | undefined;
  /** Only where the config does not set it. */
  readonly soft?: boolean;
  /** What someone who ran Hermes without Propylon loses by it. */
  readonly switchesOff?: string;
}

// A platform that the config leaves out gets Hermes's full toolset, terminal included.
const PLATFORMS =
  `a2a api_server bluebubbles buzz cli cron dingtalk discord email feishu google_chat homeassistant irc line local
  matrix mattermost msgraph_webhook ntfy photon qqbot raft relay signal simplex slack sms teams telegram webhook wecom
  wecom_callback weixin whatsapp whatsapp_cloud yuanbao`.split(/\s+/);
const PROVIDER_KEYS = ["provider", "model", "base_url", "api_key", "api_mode", "fallback_chain"];
/** Hermes picks even protocols by a model's name, so it is given one that it does not know. */
export const MODEL = "propylon";
/** For these it adds guidance on using tools to its prompt, if it finds the word in the model's name. */
const FAMILIES = ["gpt", "gemini", "gemma", "grok", "glm", "qwen", "deepseek"];
/** Above any `job_seconds`: our own clock is the only one that ends a held call. */
const FOREVER_SECONDS = 100_000_000;

export const set = (path: string, value: Json | undefined, switchesOff?: string): Edit => ({
  path: path.split("."),
  value,
  ...(switchesOff && { switchesOff }),
});
export const prefer = (...edit: Parameters<typeof set>): Edit => ({ ...set(...edit), soft: true });

/** The name by which Hermes knows the agent's model: ours, with the family of its first backend. */
export function modelNameFor({ models }: Settings, agent: HermesSettings): string {
  const name = models.get(modelOf(agent))?.backends[0]?.model.toLowerCase().replace("codex", "gpt");
  const family = FAMILIES.find((word) => name?.includes(word));
  return family ? `${MODEL}-${family}` : MODEL;
}

export const usesLanes = (agent: HermesSettings) => agent.lanes > 0 || agent.standing !== undefined;

/** Without lanes, an attached Hermes has a model of its own, and so may a managed one. */
export const lacksModel = ({ models }: Settings, agent: HermesSettings): boolean =>
  !models.has(modelOf(agent)) && (usesLanes(agent) || !(agent.url || agent.config.model));

export function requireModel(settings: Settings, agent: HermesSettings): void {
  if (lacksModel(settings, agent)) throw new Error(withoutModel(settings, agent));
}

export const maxSteps = ({ callers }: Settings) =>
  Math.max(1000, ...[...callers.values()].map(({ limits }) => limits.job_steps + 1));

/** The settings from outside `agents` that go into Hermes's config, by their paths. */
export function settingsInConfig(settings: Settings, agent: HermesSettings): Record<string, unknown> {
  const path = `models.${modelOf(agent)}`;
  const model = settings.models.get(modelOf(agent));
  const context = { [`${path}.context_length`]: model?.context_length };
  if (!usesLanes(agent))
    return agent.url || agent.config.model ? {} : { ...context, [`${path}.backends`]: model?.backends[0] };
  return {
    ...context,
    [`${path}.backends[0].model`]: modelNameFor(settings, agent),
    "callers.*.limits.job_steps": maxSteps(settings),
    "approvals.decide_seconds": settings.approvals.decide_seconds,
    ...(agent.url && { "audit.keep_content_days": settings.audit.keep_content_days }),
  };
}

/** Gives every platform the agent's toolsets, and the MCP entries that `entriesOf` names for it. */
export function toolsetEdits(
  agent: HermesSettings,
  config: JsonObject,
  entriesOf: (platform: string) => string[],
): Edit[] {
  const named = [config.platform_toolsets, config.platforms].flatMap((block) => Object.keys(objectOf(block)));
  const kept = agent.toolsets.length > 0 ? `every toolset but ${agent.toolsets.join(", ")}` : "every toolset";
  return [...new Set([...PLATFORMS, ...named])].map((platform) => ({
    path: ["platform_toolsets", platform],
    value: [...agent.toolsets, ...entriesOf(platform)],
    switchesOff: `${kept}, on every platform and in Hermes's own command line`,
  }));
}

/** What makes `config` a config for lanes: every model call and every tool call of Hermes then passes through us. */
export function laneEdits(settings: Settings, agent: HermesSettings, lanes: LaneAddresses, config: JsonObject): Edit[] {
  const jobLanes = Array.from({ length: agent.lanes }, (_, index) => index + 1);
  const routeOf = (lane: number) => ({ base_url: `${lanes.url(lane)}/v1`, api_key: lanes.key(lane) });
  const context_length = settings.models.get(modelOf(agent))?.context_length ?? 128_000;
  const steps = maxSteps(settings);
  const model = modelNameFor(settings, agent);
  return [
    set(
      "model",
      {
        provider: "custom",
        default: model,
        ...routeOf(STANDING_LANE),
        context_length: Math.max(MIN_CONTEXT, context_length),
        // A lane is a local address, which Hermes would otherwise probe five times at each run to see if it is Ollama.
        ollama_num_ctx: 0,
      },
      agent.standing
        ? "its own model: chat and cron turns go through Propylon"
        : "the model of its chat, cron and command-line turns, until the agent has a `standing` caller",
    ),
    set("platforms.api_server.enabled", true),
    set(
      "platforms.api_server.extra.model_routes",
      Object.fromEntries(jobLanes.map((lane) => [aliasOf(lane), { model, ...routeOf(lane) }])),
    ),
    ...mcpEdits([STANDING_LANE, ...jobLanes], lanes, config),
    ...toolsetEdits(agent, config, (platform) =>
      (platform === "api_server" && agent.lanes > 0 ? jobLanes : [STANDING_LANE]).map(aliasOf),
    ),
    ...otherProviderEdits(config),

    // Our limits decide when a job ends, so Hermes's own must lie beyond them.
    set("gateway.api_server.max_concurrent_runs", 0),
    set("agent.max_turns", steps),
    set("delegation.max_iterations", steps),
    set("delegation.inherit_mcp_toolsets", true),
    prefer("approvals.timeout", Math.ceil(settings.approvals.decide_seconds)),
    set("approvals.mode", "manual", "approval of dangerous commands by a model"),
    // To Hermes every call is of one tool: it would take a job for a loop, or hide that tool behind a search.
    set("tool_loop_guardrails.warnings_enabled", false),
    set("tool_loop_guardrails.hard_stop_enabled", false),
    set("tools.tool_search.enabled", "off"),
    ...(agent.standing
      ? [prefer("display.tool_progress", "off", "tool progress in chat, which would name only the lane")]
      : []),
    // Reviews call the model on a lane's key after its job has ended.
    set("curator.enabled", false, "the skill curator"),
    set("skills.creation_nudge_interval", 0, "skill reviews after a turn"),
    set("memory.nudge_interval", 0, "memory reviews after a turn"),
    ...memoryEdits(agent, config),
    // Otherwise a path in the model's reply is enough to have Hermes upload that file, ours included, to a chat.
    ...[set("gateway.strict", true), set("gateway.trust_recent_files", false)].map((edit) => ({
      ...edit,
      switchesOff: "attaching files from outside its cache to chat replies",
    })),
    prefer("kanban.auto_decompose", false, "starting triage cards by itself (kanban.auto_decompose)"),
  ];
}

const MEMORY_SWITCHES = ["memory_enabled", "user_profile_enabled"];

function memoryEdits({ toolsets }: HermesSettings, config: JsonObject): Edit[] {
  if (toolsets.includes("memory")) return MEMORY_SWITCHES.map((key) => prefer(`memory.${key}`, true));
  const lost = "its memory, which carries text from one owner's run into another's";
  const { provider } = objectOf(config.memory);
  return [
    ...MEMORY_SWITCHES.map((key) => set(`memory.${key}`, false, lost)),
    // A provider stores and recalls every turn, whatever those two say.
    ...(provider ? [set("memory.provider", undefined, `its memory provider, ${provider}`)] : []),
  ];
}

/** Undoes `memoryEdits`, by the latest of the earlier configs in which memory was on. */
export function memoryBackEdits(
  { toolsets }: HermesSettings,
  config: JsonObject,
  earlier: readonly JsonObject[],
): Edit[] {
  const isOff = ({ memory }: JsonObject) =>
    MEMORY_SWITCHES.every((key) => objectOf(memory)[key] === false) && !objectOf(memory).provider;
  if (!toolsets.includes("memory") || !isOff(config)) return [];
  const was = objectOf(earlier.findLast((one) => !isOff(one))?.memory);
  return [
    ...MEMORY_SWITCHES.map((key) => set(`memory.${key}`, was[key] ?? true)),
    ...(was.provider ? [set("memory.provider", was.provider)] : []),
  ];
}

// An entry serves one call at a time, across all runs, so each lane has its own.
function mcpEdits(numbers: readonly number[], lanes: LaneAddresses, config: JsonObject): Edit[] {
  const ours = numbers.map(aliasOf);
  const others = Object.keys(objectOf(config.mcp_servers)).filter((name) => !ours.includes(name));
  return [
    ...others.map((name) =>
      isAlias(name)
        ? set(`mcp_servers.${name}`, undefined)
        : {
            path: ["mcp_servers", name, "enabled"],
            value: false,
            switchesOff: `the MCP server ${name}; move it under \`servers\` in propylon.yaml`,
          },
    ),
    ...numbers.map((lane) =>
      set(`mcp_servers.${aliasOf(lane)}`, {
        url: `${lanes.url(lane)}/mcp`,
        headers: { Authorization: `Bearer ${lanes.key(lane)}` },
        timeout: FOREVER_SECONDS,
        supports_parallel_tool_calls: true,
        sampling: { enabled: false },
        elicitation: { enabled: false },
      }),
    ),
  ];
}

/** Removes each way to a model that is not a lane. A fallback fires even on our 403, and would go around the meter. */
export function otherProviderEdits(config: JsonObject): Edit[] {
  const isSet = (value: Json | undefined) => (Array.isArray(value) ? value.length > 0 : value && value !== "auto");
  const overrides = (path: string[], block: Json | undefined, switchesOff: string) =>
    PROVIDER_KEYS.filter((key) => isSet(objectOf(block)[key])).map((key) => ({
      path: [...path, key],
      value: undefined,
      switchesOff,
    }));
  return [
    ...["fallback_providers", "fallback_model"]
      .filter((key) => isSet(config[key]))
      .map((key) => set(key, undefined, `fallback providers (${key})`)),
    ...overrides(["delegation"], config.delegation, "a separate model for subagents (delegation)"),
    ...Object.entries(objectOf(config.auxiliary)).flatMap(([task, block]) =>
      overrides(["auxiliary", task], block, `a separate model for auxiliary.${task}`),
    ),
  ];
}
