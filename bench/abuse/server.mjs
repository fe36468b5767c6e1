// An MCP server that is as large, as slow or as broken as it is asked to be.
// Usage: server.mjs TOOLS [PORT]. Without a port it speaks over stdio.
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { withBody } from "../programs/streams.mjs";
import { SHAPES } from "./shapes.mjs";

const [otherTools, port] = process.argv.slice(2).map(Number);

const saying = (text) => JSON.stringify({ content: [{ type: "text", text }] });
const page = ({ path }) => saying(`Page ${path}.`);

/** Each returns its result as JSON text, or nothing. */
const READS = {
  read: page,
  large: ({ shape, size }) => `{"content":[],"structuredContent":${SHAPES[shape](size)}}`,
  hang: () => undefined,
  garble: () => '{"content":[',
  drop: (_args, hangUp) => void hangUp(),
};
const WRITES = { publish: page, apply: page, lose: READS.drop };

const tool = (readOnlyHint) => (name) => ({
  name,
  description: `Does ${name}.`,
  inputSchema: { type: "object", properties: { path: { type: "string" }, set: { uniqueItems: true } } },
  annotations: { readOnlyHint },
});
const others = Array.from({ length: otherTools }, (_, number) => `other${number}`);
const tools = [...[...Object.keys(READS), ...others].map(tool(true)), ...Object.keys(WRITES).map(tool(false))];

const METHODS = {
  initialize: ({ protocolVersion }) =>
    JSON.stringify({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "unruly", version: "1.0.0" } }),
  ping: () => "{}",
  "tools/list": () => JSON.stringify({ tools }),
  "tools/call": ({ name, arguments: args }, hangUp) => (READS[name] ?? WRITES[name])(args, hangUp),
};

function receive(text, { send, hangUp, acknowledge }) {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return acknowledge();
  const head = `{"jsonrpc":"2.0","id":${JSON.stringify(id)}`;
  if (!METHODS[method]) return send(`${head},"error":{"code":-32601,"message":"Method not found"}}`);
  const result = METHODS[method](params, hangUp);
  if (result) send(`${head},"result":${result}}`);
}

if (port) {
  const serve = withBody((body, response) =>
    receive(body, {
      send: (text) => response.setHeader("content-type", "application/json").end(text),
      hangUp: () => response.destroy(),
      acknowledge: () => response.writeHead(202).end(),
    }),
  );
  createServer({ keepAliveTimeout: 600_000 }, serve).listen(port, "127.0.0.1");
} else {
  const line = { send: (text) => process.stdout.write(`${text}\n`), hangUp: () => process.exit(1), acknowledge() {} };
  createInterface({ input: process.stdin }).on("line", (text) => receive(text, line));
}
