// The MCP server behind every contender, for old and new clients. It does next to nothing, so that they show.
// Usage: upstream.mjs TOOLS [PORT]. Without a port it speaks over stdio.
import { createServer } from "node:http";
import { onLines, withBody } from "./streams.mjs";

const [toolCount, port] = process.argv.slice(2).map(Number);
const FILLER = "The quick brown fox jumps over the lazy dog. ".repeat(4);
const serverInfo = { name: "pages", version: "1.0.0" };
const capabilities = { tools: {} };

const tool = (name, readOnlyHint) => ({
  name,
  description: `Does ${name} for the page at a path.`,
  inputSchema: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
  annotations: { readOnlyHint },
});
const others = Array.from({ length: toolCount - 2 }, (_, number) => tool(`other${number}`, true));
const tools = [...others, tool("read", true), tool("publish", false)];
const uncached = { ttlMs: 0, cacheScope: "private" };

const METHODS = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo }),
  "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities, ...uncached }),
  ping: () => ({}),
  "tools/list": () => ({ tools, ...uncached }),
  "tools/call": (params) => ({ content: [{ type: "text", text: `Page ${params.arguments.path}. ${FILLER}` }] }),
};

function answer(text) {
  const { id, method, params = {} } = JSON.parse(text);
  if (id === undefined) return undefined;
  const result = METHODS[method]?.(params);
  if (!result) return JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } });
  if (params._meta?.["io.modelcontextprotocol/protocolVersion"]) result.resultType = "complete";
  return JSON.stringify({ jsonrpc: "2.0", id, result });
}

if (port) {
  const serve = withBody((body, response) => {
    const text = answer(body);
    if (text) response.setHeader("content-type", "application/json").end(text);
    else response.writeHead(202).end();
  });
  createServer({ keepAliveTimeout: 600_000 }, serve).listen(port, "127.0.0.1");
} else {
  onLines(process.stdin, (lines) =>
    process.stdout.write(lines.flatMap((line) => answer(line)?.concat("\n") ?? []).join("")),
  );
}
