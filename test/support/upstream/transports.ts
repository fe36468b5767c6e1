// The recording server's transports: stdio, Streamable HTTP, and the SSE of 2024.
import { randomUUID } from "node:crypto";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import { hostPid } from "../host-pid.ts";

// The child of a stdio server only carries lines to and from this process.
export const STDIO_BRIDGE = `const socket = require("net").connect(+process.argv[1], "127.0.0.1");
const namespace = process.platform === "linux" ? require("fs").readlinkSync("/proc/self/ns/pid") : undefined;
socket.write(JSON.stringify({ pid: process.pid, namespace, env: process.env, cwd: process.cwd() }) + "\\n");
process.stdin.pipe(socket).on("close", () => process.exit(1)).pipe(process.stdout);`;

/** `listeners` gets a function for each client that hears of changes, and `live` holds the sessions. */
export function serverFor(upstream, receive, { transport, modern, sessions, tls, listeners, live }) {
  /** A line that all requests share, and that hears of changes until `stream` closes. */
  function sharedLine(stream, send) {
    listeners.add(send);
    stream.on("close", () => listeners.delete(send));
    return { send, end: (text) => text && send(text), drop: () => stream.destroy(), listen() {} };
  }

  function serveStdio(socket) {
    const line = sharedLine(socket, (text) => socket.write(`${text}\n`));
    const lines = createInterface({ input: socket }).on("error", () => {});
    lines.once("line", (hello) => {
      const started = JSON.parse(hello);
      upstream.processes.push({ ...started, pid: hostPid(started.namespace, started.pid) });
      lines.on("line", (raw) => receive(raw, {}, line));
    });
  }

  async function serveHttp(request, response) {
    const { headers, method } = request;
    const raw = await readAll(request).catch(() => undefined);
    const fail = (status) => response.writeHead(status).end();
    const open = () => response.headersSent || response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (text) => open() && response.write(`event: message\ndata: ${text}\n\n`);
    const listen = () => open() && response.write(": open\n\n") && sharedLine(response, send);
    if (raw === undefined) return;
    if (upstream.token && headers.authorization !== `Bearer ${upstream.token}`) return fail(401);

    if (transport === "sse") {
      if (method === "GET") {
        const path = `/messages?session=${randomUUID()}`;
        live.set(path, listen());
        return response.write(`event: endpoint\ndata: ${path}\n\n`);
      }
      if (!live.has(request.url)) return fail(request.url === "/sse" ? 405 : 404);
      fail(202);
      return receive(raw, headers, live.get(request.url));
    }

    if (!modern && sessions) {
      const session = headers["mcp-session-id"];
      if (method === "POST" && JSON.parse(raw).method === "initialize") {
        response.setHeader("mcp-session-id", randomUUID());
        live.set(response.getHeader("mcp-session-id"), true);
      } else if (!live.has(session)) return fail(session ? 404 : 400);
      if (method === "DELETE") return live.delete(session) && fail(200);
    }
    if (method !== "POST") return method === "GET" && !modern ? listen() : fail(405);
    return receive(raw, headers, {
      send,
      fail,
      listen,
      drop: () => response.destroy(),
      onLeave: (action) => response.on("close", () => response.writableFinished || action()),
      end(text) {
        if (text === undefined) fail(202);
        else if (response.headersSent) response.end(`event: message\ndata: ${text}\n\n`);
        else response.writeHead(200, { "content-type": "application/json" }).end(text);
      },
    });
  }

  if (transport === "stdio") return createTcpServer(serveStdio);
  return tls ? createHttpsServer(tls, serveHttp) : createHttpServer(serveHttp);
}
