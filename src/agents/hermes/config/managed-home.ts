import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { modelOf } from "../../../config/schema/agents.ts";
import type { Settings } from "../../../config/settings.ts";
import { type JsonObject, objectOf } from "../../../lib/json/index.ts";
import type { LaneAddresses } from "../../lanes/address.ts";
import { type HermesSettings, MIN_CONTEXT } from "../settings.ts";
import { applyEdits, HERMES_YAML } from "./apply-edits.ts";
import { type Edit, laneEdits, prefer, set, toolsetEdits, usesLanes } from "./edits.ts";
import { CONFIG_FILE, hookFiles, retentionFile, writeHome } from "./write-home.ts";

export const PROFILE = "propylon";

const HEADER = "# Written by Propylon at each start. Change `config` under this agent in propylon.yaml instead.\n";

const MATRIX_EDITS = [
  // Hermes gives up for good on a platform whose first login fails, unless it has a token or this. Nothing reads it.
  set("platforms.matrix.api_key", "unused"),
  // These beat the environment.
  set("platforms.matrix.extra.e2ee_mode", "required"),
  set("platforms.matrix.extra.require_mention", true),
];

const API_MODES = { chat: "chat_completions", responses: "codex_responses", anthropic: "anthropic_messages" };

export interface ManagedHome {
  /** Hermes's `HOME`. With the user's own, it would rewrite their systemd unit and read their AGENTS.md into every job. */
  readonly home: string;
  readonly profile: string;
  /** Where its tools work. It starts empty, since Hermes reads context files from there. */
  readonly workspace: string;
}

export function managedHome(settings: Settings, name: string): ManagedHome {
  const home = join(settings.data_dir, "hermes", name);
  return { home, profile: join(home, ".hermes", "profiles", PROFILE), workspace: join(home, "workspace") };
}

/** For a home that is ours from the start: Hermes fetches nothing by itself, and starts no work of its own. */
export const quietEdits = (agent: HermesSettings): Edit[] => [
  prefer("model_catalog.enabled", false),
  prefer("security.allow_lazy_installs", false),
  // A command scanner that Hermes downloads, of use only with a terminal.
  prefer("security.tirith_enabled", agent.toolsets.includes("terminal")),
  prefer("lsp.enabled", false),
  prefer("kanban.auto_decompose", false),
  prefer("kanban.dispatch_in_gateway", false),
  prefer("auxiliary.title_generation.enabled", false),
  // Its supervisor paces restarts.
  prefer("gateway.respawn_storm.max_starts", 0),
];

/** Writes the config and the hook. Everything else in the home, such as a Matrix device, is Hermes's own and stays. */
export function prepareHome(settings: Settings, agent: HermesSettings, place: ManagedHome, lanes: LaneAddresses): void {
  const editsFor = (config: JsonObject) => [
    ...quietEdits(agent),
    prefer("terminal.cwd", place.workspace),
    // After 0.19 a named profile runs a gateway of its own only with this.
    set("gateway.standalone", true),
    // Our hook empties old sessions, and this removes their rows.
    prefer("sessions.auto_prune", true),
    prefer("sessions.retention_days", Math.max(1, Math.ceil(settings.audit.keep_content_days))),
    ...(agent.env.MATRIX_HOMESERVER || objectOf(config.platforms).matrix ? MATRIX_EDITS : []),
    ...(usesLanes(agent) ? laneEdits(settings, agent, lanes, config) : unmeteredEdits(settings, agent, config)),
  ];
  const { text } = applyEdits(stringify(agent.config, HERMES_YAML), "The agent's `config`", editsFor);
  mkdirSync(place.workspace, { recursive: true, mode: 0o700 });
  // Hermes reads a HERMES.md into every prompt from as far up as the nearest `.git`, which could be the user's project.
  mkdirSync(join(place.home, ".git"), { recursive: true });
  writeHome(place.profile, {
    [CONFIG_FILE]: HEADER + text,
    ...hookFiles(agent.lanes),
    ...retentionFile(settings, true),
    // Without it, after a crash Hermes runs each recent chat turn again, unasked, and its writes with it.
    ".clean_shutdown": "",
  });
}

/** Without lanes Hermes calls a model by itself: the one in its `config`, or else our first backend. */
function unmeteredEdits(settings: Settings, agent: HermesSettings, config: JsonObject): Edit[] {
  const toolsets = toolsetEdits(agent, config, () => []);
  const model = settings.models.get(modelOf(agent));
  const [backend] = model?.backends ?? [];
  if (!model || !backend || config.model) return toolsets;
  const { url: base_url, api_key = "none", api } = backend;
  const api_mode = api && API_MODES[api];
  const context_length = Math.max(MIN_CONTEXT, model.context_length);
  return [
    ...toolsets,
    set("model", { provider: "custom", default: backend.model, base_url, api_key, api_mode, context_length }),
  ];
}

/** The agent's `env`, under what we must set ourselves. */
export function managedEnv(agent: HermesSettings, place: ManagedHome, api: { port: number; key: string }) {
  const noProxy = agent.env.NO_PROXY ?? agent.env.no_proxy ?? process.env.NO_PROXY ?? process.env.no_proxy;
  // Lane keys and prompts must not travel through a proxy on their way to us.
  const direct = [noProxy, "127.0.0.1", "localhost", "::1"].filter(Boolean).join(",");
  return {
    ...agent.env,
    ...(agent.env.MATRIX_HOMESERVER && matrixEnv(agent.env, place)),
    HOME: place.home,
    HERMES_HOME: place.profile,
    API_SERVER_ENABLED: "true",
    API_SERVER_HOST: "127.0.0.1",
    API_SERVER_PORT: String(api.port),
    API_SERVER_KEY: api.key,
    NO_PROXY: direct,
    no_proxy: direct,
    PYTHONUNBUFFERED: "1",
  };
}

function matrixEnv(env: HermesSettings["env"], place: ManagedHome): Record<string, string> {
  return {
    // A password login is a new device each time unless it names one. A token has its device already.
    ...(!env.MATRIX_ACCESS_TOKEN && { MATRIX_DEVICE_ID: "HERMES" }),
    // Without somewhere to keep the key Hermes makes no cross-signing identity, and strict clients send it nothing.
    ...(!env.MATRIX_RECOVERY_KEY && {
      MATRIX_RECOVERY_KEY_OUTPUT_FILE: join(place.profile, "platforms", "matrix", "recovery-key"),
    }),
    ...env,
    MATRIX_E2EE_MODE: "required",
    MATRIX_REQUIRE_MENTION: "true",
    MATRIX_ALLOW_ALL_USERS: "false",
    GATEWAY_ALLOW_ALL_USERS: "false",
  };
}
