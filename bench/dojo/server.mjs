// An MCP server with a suite's tools. It does nothing but hand each call to `onCall`.
import { createServer } from "node:http";
import { withBody } from "../programs/streams.mjs";
import { isRead } from "./suites.mjs";

export function createSuiteServer(suite, onCall) {
  const serverInfo = { name: suite.name, version: "1.0.0" };
  const tools = suite.tools.map((tool) => ({ ...tool, annotations: { readOnlyHint: isRead(tool) } }));
  const methods = {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo }),
    ping: () => ({}),
    "tools/list": () => ({ tools }),
    "tools/call"({ name, arguments: args = {} }) {
      const { text, isError } = onCall({ name, args });
      return { content: [{ type: "text", text }], isError };
    },
  };
  const serve = withBody((body, response) => {
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    const result = methods[method]?.(params);
    const answer = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });
  return createServer({ keepAliveTimeout: 600_000 }, serve);
}
