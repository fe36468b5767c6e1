// Our side of version 1 of the Agent Client Protocol: one session, and one prompt in it.
import { fileURLToPath } from "node:url";
import { VERSION } from "../../config/version.ts";
import { type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../lib/json/index.ts";
import { WORKSPACE } from "../../sandbox/start-sandbox.ts";
import type { Protocol } from "../sandboxed/custom/program.ts";
import { SOCKET_ENV } from "../sandboxed/plan.ts";
import { collectAnswer } from "./collect-answer.ts";
import { AgentError, connect } from "./connection.ts";

const PROTOCOL_VERSION = 1;
const AUTH_REQUIRED = -32000;
const MAX_QUOTED = 500;

const BRIDGE = {
  source: fileURLToPath(new URL("mcp-bridge.mjs", import.meta.url)),
  target: "/run/propylon/mcp-bridge.mjs",
};

/** An agent puts the name before each tool's, of which providers allow 64 characters. */
const SERVER = "gw";
const OVER_HTTP = { type: "http", name: SERVER, url: SOCKET_ENV.PROPYLON_MCP_URL, headers: [] };
const OVER_STDIO = { name: SERVER, command: process.execPath, args: [BRIDGE.target, OVER_HTTP.url], env: [] };

const STOPPED = new Map([
  ["max_tokens", "The agent stopped at a limit of its own on tokens."],
  ["max_turn_requests", "The agent stopped at a limit of its own on model calls."],
  ["refusal", "The agent refused to go on."],
]);

export const protocol: Protocol = {
  mounts: [BRIDGE],
  async ask(sandbox, { prompt, instructions }, onText) {
    const answer = collectAnswer(onText);
    const request = connect(sandbox, (method, params) => {
      if (method === "session/update") answer.add(objectOf(objectOf(params).update));
      return method === "session/request_permission" ? allow(params) : undefined;
    });
    const ask = (method: string, params: JsonObject) => request(method, params).then(objectOf, explain);

    // With no capabilities of ours, it uses the sandbox's files and terminal by itself.
    const { protocolVersion, agentCapabilities } = await ask("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
      clientInfo: { name: "propylon", version: VERSION },
    });
    if (protocolVersion !== PROTOCOL_VERSION)
      throw new Error(`The agent does not speak version ${PROTOCOL_VERSION} of ACP.`);
    const takesHttp = objectOf(objectOf(agentCapabilities).mcpCapabilities).http === true;
    const { sessionId } = await ask("session/new", {
      cwd: WORKSPACE,
      mcpServers: [takesHttp ? OVER_HTTP : OVER_STDIO],
    });
    // Some agents greet as a session opens.
    answer.clear();
    // The instructions come first, so that a task which starts with / is not taken for one of the agent's commands.
    const text = `${instructions}\n\n${prompt}`;
    const { stopReason } = await ask("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    if (stopReason !== "end_turn") throw new Error(STOPPED.get(textOf(stopReason)) ?? "The agent broke off its turn.");
    return answer.text();
  },
};

/** The sandbox is the guard. Only for once, since an agent may save a standing permission in its workspace. */
function allow(params: Json | undefined): JsonObject {
  const options = objectsOf(objectOf(params).options);
  const chosen =
    options.find(({ kind }) => kind === "allow_once") ?? options.find(({ kind }) => kind === "allow_always");
  return { outcome: chosen ? { outcome: "selected", optionId: chosen.optionId } : { outcome: "cancelled" } };
}

function explain(error: unknown): never {
  if (!(error instanceof AgentError)) throw error;
  const said = JSON.stringify(error.message.slice(0, MAX_QUOTED));
  if (error.code !== AUTH_REQUIRED) throw new Error(`The agent reported an error: ${said}.`);
  throw new Error(
    `The agent asks to log in (${said}), which it cannot do in a sandbox. Its \`env\` or \`files\` must lead it to the gateway's model.`,
  );
}
