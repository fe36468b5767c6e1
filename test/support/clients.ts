// The official MCP clients: "old" is SDK 1.x on revision 2025-11-25, and "new" is 2.x on 2026-07-28.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdioTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttpTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { tokenOf } from "./gateway.ts";
import { cleanUp } from "./scratch.ts";

export const CLIENTS = ["old", "new"];

/**
 * Connects until the test ends, to `{ url, headers }` or `{ command, args, env }`. Beside the SDK's own methods the
 * client has `call(name, args, { signal, onprogress, timeout })`, which is the same for both, and adds to the result
 * its first text block as `text` and, if that is JSON, as `json`.
 */
export async function connectTo(kind, { url = undefined, headers = {}, ...command }, options = {}) {
  const isOld = kind === "old";
  const info = { name: `${kind}-client`, version: "1.0.0" };
  const client = isOld
    ? new OldClient(info, options)
    : new Client(info, { versionNegotiation: { mode: "auto" }, ...options });
  const transport = url
    ? new (isOld ? OldHttpTransport : StreamableHTTPClientTransport)(new URL(url), { requestInit: { headers } })
    : new (isOld ? OldStdioTransport : StdioClientTransport)({ stderr: "ignore", ...command });
  cleanUp(() => client.close());
  await client.connect(transport);

  async function call(name, args = {}, how = {}) {
    const params = { name, arguments: args };
    const result = await (isOld ? client.callTool(params, undefined, how) : client.callTool(params, how));
    const text = result.content?.[0]?.text;
    return { ...result, text, json: /^[[{]/.test(text) ? JSON.parse(text) : undefined };
  }
  return Object.assign(client, { call });
}

/** A client of a gateway from `startGateway`, signed in as `caller`. */
export function connectClient(kind, gateway, caller, { headers = {}, ...options } = {}) {
  const signedIn = { authorization: `Bearer ${tokenOf(caller)}`, ...headers };
  return connectTo(kind, { url: `${gateway.url}/mcp`, headers: signedIn }, options);
}
