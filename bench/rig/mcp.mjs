// A client of either era of MCP, as a target for the load.
import { request } from "undici";

const clientInfo = { name: "bench", version: "1.0.0" };
const HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };

export const REVISIONS = { old: "2025-11-25", new: "2026-07-28" };

/** What a client sends with each call: an old one after its handshake, a new one with none. */
const ERAS = {
  async old({ origin, path = "/mcp" }, given) {
    const post = async (headers, message) => {
      const body = JSON.stringify({ jsonrpc: "2.0", ...message });
      const response = await request(origin + path, { method: "POST", headers, body });
      await response.body.dump();
      return response.headers["mcp-session-id"];
    };
    const params = { protocolVersion: REVISIONS.old, capabilities: {}, clientInfo };
    const session = await post(given, { id: 0, method: "initialize", params });
    const headers = { ...given, "mcp-protocol-version": REVISIONS.old, "mcp-session-id": session };
    await post(headers, { method: "notifications/initialized" });
    return { headers };
  },
  new: (_server, given, tool) => ({
    headers: { ...given, "mcp-protocol-version": REVISIONS.new, "mcp-method": "tools/call", "mcp-name": tool },
    _meta: {
      "io.modelcontextprotocol/protocolVersion": REVISIONS.new,
      "io.modelcontextprotocol/clientCapabilities": {},
      "io.modelcontextprotocol/clientInfo": clientInfo,
    },
  }),
};

/** Calls `tool` at `server`, with each of the server's `tokens` in turn. */
export async function toolTarget(name, server, era, tool) {
  const { origin, pid, path = "/mcp", prefix = "", tokens = [undefined] } = server;
  const clients = [];
  for (const token of tokens) {
    const headers = { ...HEADERS, authorization: token && `Bearer ${token}` };
    clients.push(await ERAS[era](server, headers, prefix + tool));
  }
  return {
    name,
    origin,
    pid,
    request(id) {
      const { headers, _meta } = clients[id % clients.length];
      const params = { name: prefix + tool, arguments: { path: `/drafts/page-${id}` }, _meta };
      return {
        method: "POST",
        path,
        headers,
        body: JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params }),
      };
    },
    awaits: (id) => `"Page /drafts/page-${id}. `,
    isWhole: (text) => text.includes('"result"') && !text.includes('"isError":true'),
  };
}
