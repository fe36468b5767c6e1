import type { ModelSettings } from "../../config/schema/models.ts";
import { AGENT_PATH, MODEL_NAME, RELAY_PATH } from "../../sandbox/guest.ts";
import { SOCKET_URL, WORKSPACE } from "../../sandbox/start-sandbox.ts";
import { RELAY_TOOL } from "../sandboxed/relay.ts";
import { TOOLSETS } from "./tools.ts";

export const CONFIG_FILE = ".openclaw/openclaw.json";

const SERVER = "propylon";
/** As OpenClaw names an MCP server's tool. */
export const RELAY = `${SERVER}__${RELAY_TOOL}`;

/** A model call, a tool and a command may each wait for a person, and the job's own limit ends them. Node's timers take no more. */
const NO_LIMIT_S = 2_000_000;

export function openclawConfig({ context_length, max_output_tokens }: ModelSettings) {
  const model = { id: MODEL_NAME, name: MODEL_NAME, contextWindow: context_length, maxTokens: max_output_tokens };
  const provider = {
    baseUrl: SOCKET_URL + AGENT_PATH,
    apiKey: "unused",
    api: "openai-completions",
    timeoutSeconds: NO_LIMIT_S,
    models: [{ ...model, input: ["text", "image"] }],
  };
  const relay = { url: SOCKET_URL + RELAY_PATH, transport: "streamable-http", requestTimeoutMs: NO_LIMIT_S * 1000 };
  return {
    models: { mode: "replace", providers: { [SERVER]: provider } },
    // With a `cwd` of its own, it takes no instructions from the job's files, and leaves none among them.
    agents: { defaults: { model: { primary: `${SERVER}/${MODEL_NAME}` }, cwd: WORKSPACE, skipBootstrap: true } },
    mcp: { servers: { [SERVER]: relay } },
    tools: {
      allow: [...Object.values(TOOLSETS).flat(), RELAY],
      // Either would hide the tools behind one of its own.
      toolSearch: false,
      codeMode: false,
      // The sandbox is the guard.
      exec: { mode: "full", timeoutSeconds: NO_LIMIT_S },
    },
    plugins: { allow: ["memory-core"] },
    // By words, since the gateway serves no embeddings.
    memory: { search: { provider: "none" } },
    // Those that come with it need programs and accounts that a sandbox lacks. An empty list would allow them all.
    skills: { allowBundled: ["none"], load: { watch: false } },
    // They would end a run that waits for a person, as stalled.
    diagnostics: { enabled: false },
    logging: { consoleLevel: "error" },
    update: { checkOnStart: false },
  };
}
