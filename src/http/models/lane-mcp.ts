import type { ServerResponse } from "node:http";
import type { LaneHandler } from "../../agents/lanes/lane-handler.ts";
import { VERSION } from "../../config/version.ts";
import { type Clock, every } from "../../lib/async/index.ts";
import { type Json, type JsonObject, objectOf, stringifyJson } from "../../lib/json/index.ts";
import { sseComment, sseEvent, writeStreamed } from "../../lib/net/sse.ts";
import { CODES } from "../../mcp/protocol.ts";
import { sendJson } from "../messages.ts";

/** Hermes cuts a call that is silent for 300 s, whatever its timeout says, and its run then hangs. */
const KEEP_ALIVE_MS = 15_000;

const TOOL = {
  name: "call",
  description: "Runs a tool call that Propylon has issued a ticket for.",
  inputSchema: {
    type: "object",
    properties: { tool: { type: "string" }, input: { type: "string" }, ticket: { type: "string" } },
    required: ["ticket"],
  },
};

const FIXED_RESULTS = new Map<Json | undefined, JsonObject>([
  [
    "initialize",
    {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "propylon-lane", version: VERSION },
    },
  ],
  ["tools/list", { tools: [TOOL] }],
  ["ping", {}],
]);

/** A lane's MCP server: one tool, revision 2025-11-25, and no session for a restart to lose. */
export async function answerLaneMcp(message: JsonObject, handler: LaneHandler, response: ServerResponse, clock: Clock) {
  const { id, method, params } = message;
  if (id === undefined || method === undefined) return void response.writeHead(202).end();
  if (method !== "tools/call") {
    const result = FIXED_RESULTS.get(method);
    const answer = result ? { result } : { error: { code: CODES.methodNotFound, message: "Method not found" } };
    return sendJson(response, 200, { jsonrpc: "2.0", id, ...answer });
  }

  const keepAlive = () => writeStreamed(response, sseComment("waiting"));
  keepAlive();
  const cancelTimer = every(clock, KEEP_ALIVE_MS, keepAlive);
  // Only the ticket counts: what runs is the call as the model wrote it, whatever else Hermes sends.
  const { text, onDelivered } = await handler.redeem(objectOf(objectOf(params).arguments).ticket);
  cancelTimer();
  if (response.destroyed) return;
  const answer = { jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } };
  response.end(sseEvent(stringifyJson(answer), "message"), onDelivered);
}
