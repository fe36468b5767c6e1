import { stringify } from "yaml";
import { modelOf } from "../../../config/schema/agents.ts";
import type { Settings } from "../../../config/settings.ts";
import type { JsonObject } from "../../../lib/json/index.ts";
import { AGENT_PATH } from "../../../sandbox/guest.ts";
import { SOCKET_URL, WORKSPACE } from "../../../sandbox/start-sandbox.ts";
import { blankSecrets, envWithoutSecrets } from "../../sandboxed/secrets.ts";
import { applyEdits, HERMES_YAML } from "../config/apply-edits.ts";
import { maxSteps, modelNameFor, otherProviderEdits, prefer, set } from "../config/edits.ts";
import { quietEdits } from "../config/managed-home.ts";
import { type HermesSettings, MIN_CONTEXT } from "../settings.ts";

export const ROUTE = { provider: "custom", base_url: SOCKET_URL + AGENT_PATH, api_key: "unused" };

/** The agent's `config` for a sandbox, with no secret in it. */
export function sandboxConfig(settings: Settings, agent: HermesSettings, redact: (text: string) => string): string {
  const context_length = Math.max(MIN_CONTEXT, settings.models.get(modelOf(agent))?.context_length ?? 0);
  const editsFor = (config: JsonObject) => [
    ...quietEdits(agent),
    set("model", { ...ROUTE, default: modelNameFor(settings, agent), context_length, ollama_num_ctx: 0 }),
    ...otherProviderEdits(config),
    // None of these can work here, and each may hold a key.
    ...["mcp_servers", "platforms", "providers", "custom_providers", "memory.provider"].map((path) =>
      set(path, undefined),
    ),
    set("terminal.backend", "local"),
    set("terminal.cwd", WORKSPACE),
    // A command may have to wait for a person to allow its host.
    prefer("terminal.timeout", 600),
    // The sandbox is the guard.
    set("approvals.mode", "off"),
    set("security.tirith_enabled", false),
    set("delegation.max_iterations", maxSteps(settings)),
    set("delegation.inherit_mcp_toolsets", true),
    set("tools.tool_search.enabled", "off"),
    // Both take orders from the files of a project that they find in the workspace.
    set("agent.coding_context", "off"),
    prefer("agent.verify_on_stop", false),
    set("curator.enabled", false),
    // Later versions send a query to their makers' choice of services when there is no search engine, or it fails.
    prefer("web.keyless_fallback", false),
  ];
  const config = blankSecrets(agent.config as JsonObject, redact);
  return applyEdits(stringify(config, HERMES_YAML), "The agent's `config`", editsFor).text;
}

/** The agent's variables that a sandbox gets: not its secrets, nor the way to its chat. */
export const sandboxEnv = ({ env }: HermesSettings, redact: (text: string) => string): Record<string, string> =>
  Object.fromEntries(Object.entries(envWithoutSecrets(env, redact)).filter(([name]) => !name.startsWith("MATRIX_")));
