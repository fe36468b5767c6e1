// The edits of release 0.1.0's `connect`, which kept no record of them. They are history: do not bring them up to date.
import { isDeepStrictEqual } from "node:util";
import { type Json, type JsonObject, objectOf } from "../../../lib/json/index.ts";
import { isAlias } from "../../lanes/address.ts";
import { applyEdits, valueAt } from "./apply-edits.ts";
import { type Edit, otherProviderEdits, prefer, set } from "./edits.ts";
import { isLaneModel } from "./take-back.ts";

const ALWAYS = {
  "platforms.api_server.enabled": true,
  "gateway.api_server.max_concurrent_runs": 0,
  "delegation.inherit_mcp_toolsets": true,
  "approvals.mode": "manual",
  "tool_loop_guardrails.warnings_enabled": false,
  "tool_loop_guardrails.hard_stop_enabled": false,
  "tools.tool_search.enabled": "off",
  "curator.enabled": false,
  "skills.creation_nudge_interval": 0,
  "memory.nudge_interval": 0,
  "gateway.strict": true,
  "gateway.trust_recent_files": false,
};

const IN_AN_EMPTY_HOME = [
  ...["model_catalog.enabled", "security.allow_lazy_installs", "security.tirith_enabled", "lsp.enabled"],
  ...["kanban.dispatch_in_gateway", "auxiliary.title_generation.enabled", "gateway.respawn_storm.max_starts"],
  ...["platforms.api_server.extra.host", "platforms.api_server.extra.port"],
];

/** What it made of the text `before`. The values that it took from our settings are read from `later`, a config since. */
export function asFirstReleaseLeftIt(before: string, later: JsonObject, file: string): string {
  const at = (path: string) => valueAt(later, path.split("."));
  const lanesIn = (path: string) =>
    Object.keys(objectOf(at(path))).flatMap((name) =>
      isAlias(name) ? set(`${path}.${name}`, at(`${path}.${name}`)) : [],
    );
  const toolsets = Object.entries(objectOf(later.platform_toolsets));
  const granted = commonest(toolsets.map(([, names]) => [names].flat().filter((name) => !isAlias(name)) as Json[]));
  const steps = at("agent.max_turns") === at("delegation.max_iterations") ? at("agent.max_turns") : 1000;

  const editsFor = (config: JsonObject): Edit[] => [
    ...(before.trim() === "" ? IN_AN_EMPTY_HOME.map((path) => prefer(path, at(path))) : []),
    ...Object.entries(ALWAYS).map(([path, value]) => set(path, value)),
    set("model", modelFrom(objectOf(later.model))),
    set("platforms.api_server.extra.key", at("platforms.api_server.extra.key")),
    ...lanesIn("platforms.api_server.extra.model_routes"),
    ...lanesIn("mcp_servers"),
    ...Object.keys(objectOf(config.mcp_servers))
      .filter((name) => !isAlias(name))
      .map((name) => ({ path: ["mcp_servers", name, "enabled"], value: false })),
    ...toolsets.flatMap(([platform, names]) => {
      const lanes = [names].flat().filter(isAlias) as Json[];
      return lanes.length > 0 ? { path: ["platform_toolsets", platform], value: [...granted, ...lanes] } : [];
    }),
    ...otherProviderEdits(config),
    ...["agent.max_turns", "delegation.max_iterations"].map((path) => set(path, steps)),
    ...["memory.memory_enabled", "memory.user_profile_enabled"].map((path) =>
      granted.includes("memory") ? prefer(path, true) : set(path, false),
    ),
    prefer("approvals.timeout", at("approvals.timeout")),
    prefer("kanban.auto_decompose", false),
    ...(at("display.tool_progress") === "off" ? [prefer("display.tool_progress", "off")] : []),
  ];
  return applyEdits(before, file, editsFor).text;
}

/** Ours, with whatever of it is still in the `model` of a later config. */
function modelFrom(later: JsonObject): JsonObject {
  const hasOurKey = /^lane-key-/.test(String(later.api_key));
  return {
    provider: "custom",
    default: "propylon",
    base_url: isLaneModel(later) ? later.base_url : "",
    api_key: hasOurKey ? later.api_key : "",
    context_length: isLaneModel(later) || later.ollama_num_ctx === 0 ? later.context_length : 0,
    ollama_num_ctx: 0,
  };
}

/** Every platform was given the same toolsets, so a list that differs has been changed since. */
function commonest(lists: readonly Json[][]): Json[] {
  const countOf = (list: Json[]) => lists.filter((other) => isDeepStrictEqual(other, list)).length;
  return lists.toSorted((one, other) => countOf(other) - countOf(one))[0] ?? [];
}
