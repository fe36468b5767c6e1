// The least that a gateway on Node can do: read a message, pass it on, and pass the answer back. It checks nothing.
// Usage: relay.mjs PORT URL, or relay.mjs PORT COMMAND ARGS...
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { onLines, withBody } from "./streams.mjs";

const [port, upstream, ...args] = process.argv.slice(2);

/** Clients share one pipe, so each request is given an id of ours. */
function overStdio() {
  const child = spawn(upstream, args, { stdio: ["pipe", "pipe", "inherit"] });
  const waiting = new Map();
  let lastId = 0;
  onLines(child.stdout, (lines) => {
    for (const message of lines.map((line) => JSON.parse(line))) {
      const { id, reply } = waiting.get(message.id);
      waiting.delete(message.id);
      message.id = id;
      reply(JSON.stringify(message));
    }
  });
  return (body, reply) => {
    const message = JSON.parse(body);
    if (message.id === undefined) return reply("");
    waiting.set(++lastId, { id: message.id, reply });
    message.id = lastId;
    child.stdin.write(`${JSON.stringify(message)}\n`);
  };
}

async function overHttp() {
  const pool = new (await import("undici")).Pool(new URL(upstream).origin);
  return (body, reply) => {
    const chunks = [];
    pool.dispatch(
      { method: "POST", path: "/mcp", headers: { "content-type": "application/json" }, body },
      {
        onRequestStart() {},
        onResponseData: (_, chunk) => chunks.push(chunk),
        onResponseEnd: () => reply(String(Buffer.concat(chunks))),
        onResponseError: (_, error) => reply(error.message),
      },
    );
  };
}

const pass = upstream.startsWith("http:") ? await overHttp() : overStdio();
const serve = withBody((body, response) =>
  pass(body, (text) => response.setHeader("content-type", "application/json").end(text)),
);
createServer({ keepAliveTimeout: 600_000 }, serve).listen(Number(port), "127.0.0.1");
