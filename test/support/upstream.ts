// A recording MCP server, in the test's own process. It uses no SDK, so that it can show every byte and misbehave.
import { randomUUID } from "node:crypto";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import { cleanUp, freePort } from "./scratch.ts";

const MODERN = "2026-07-28";
// The child of a stdio server only carries lines to and from this process.
const STDIO_BRIDGE = `const socket = require("net").connect(+process.argv[1], "127.0.0.1");
socket.write(JSON.stringify({ pid: process.pid, env: process.env, cwd: process.cwd() }) + "\\n");
process.stdin.pipe(socket).on("close", () => process.exit(1)).pipe(process.stdout);`;

/** A tool that says it only reads. Any other is a write. */
export const readTool = (run, definition = {}) => ({ run, annotations: { readOnlyHint: true }, ...definition });

/** Returned by a tool, this JSON text is sent as its result, byte for byte. */
export const rawResult = (json) => ({ rawResult: json });

/** Thrown by a tool, this is sent as a JSON-RPC error. Any other error becomes an `isError` result. */
export const rpcError = (code, message, data = undefined) => ({ rpcError: { code, message, data } });

/**
 * Serves `tools` until the test ends. Put `upstream.entry` under `servers`, and look at `upstream.calls`.
 *
 * A tool is a function `(args, call) => answer`, or `{ run, ...its MCP definition }`. An answer is a string, an MCP
 * result, or any other value, which is sent as JSON text. `call` is the entry in `calls`, with `signal`,
 * `progress(params)`, `drop()` (cut the connection in place of answering) and `fail(status)` (a bare HTTP status).
 */
export async function startUpstream(
  tools = {},
  {
    transport = "http", // Or "stdio", or "sse" for the transport of 2024.
    revision = "2025-11-25", // Or "2026-07-28", which has no sessions.
    sessions = true,
    token = undefined, // The bearer that it wants.
    pageSize = Number.POSITIVE_INFINITY,
    methods = {}, // Other requests, such as "resources/list": (params, call) => result.
    tls = undefined, // { key, cert }
  } = {},
) {
  const port = await freePort();
  const modern = revision === MODERN;
  const url = `${tls ? "https" : "http"}://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}`;
  const sockets = new Set();
  const listeners = new Set();
  const running = new Map();
  const live = new Map();

  const upstream = {
    url,
    port,
    token,
    entry:
      transport === "stdio"
        ? { command: process.execPath, args: ["-e", STDIO_BRIDGE, String(port)] }
        : { url, ...(token && { headers: { Authorization: `Bearer ${token}` } }) },
    /** Every message: `{ method, params, headers, raw }`. */
    requests: [],
    /** Every tool call that reached a tool: `{ name, args, meta, key, params, headers, raw, cancelled }`. */
    calls: [],
    /** Each start of a stdio server: `{ pid, env, cwd }`. */
    processes: [],
    /** While set, it takes requests and answers none. */
    hung: false,
    callsOf: (name) => upstream.calls.filter((call) => call.name === name),
    forgetSessions: () => live.clear(),

    /** Replaces the tools and, unless told not to, says so to whoever listens. */
    setTools(next, { notify = true } = {}) {
      tools = next;
      if (notify) upstream.notify("notifications/tools/list_changed");
    },
    notify(method, params = undefined) {
      for (const send of listeners) send(JSON.stringify({ jsonrpc: "2.0", method, params }));
    },

    start: () => new Promise((resolve) => server.listen(port, "127.0.0.1", resolve)),
    /** Cuts every connection, forgets its sessions, and refuses connections until `start`. */
    stop() {
      live.clear();
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    },
    restart: () => upstream.stop().then(upstream.start),
  };

  const offers = (family) => Object.keys(methods).some((method) => method.startsWith(family)) || undefined;
  const capabilities = {
    tools: { listChanged: true },
    resources: offers("resources/") && {},
    prompts: offers("prompts/") && {},
    completions: offers("completion/") && {},
  };
  const serverInfo = { name: "upstream", version: "1.0.0" };
  const handlers = {
    ...(modern
      ? { "server/discover": () => ({ supportedVersions: [MODERN], capabilities, ttlMs: 0, cacheScope: "private" }) }
      : { initialize: () => ({ protocolVersion: revision, capabilities, serverInfo }), ping: () => ({}) }),
    "tools/list"({ cursor = "0" }) {
      const all = Object.entries(tools).map(([name, tool]) => ({ name, inputSchema: { type: "object" }, ...tool }));
      const end = Number(cursor) + pageSize;
      const page = { tools: all.slice(Number(cursor), end), nextCursor: end < all.length ? String(end) : undefined };
      return modern ? { ...page, ttlMs: 0, cacheScope: "private" } : page;
    },
    async "tools/call"({ name, arguments: args = {}, _meta: meta = {} }, call) {
      if (!Object.hasOwn(tools, name)) throw rpcError(-32602, `Unknown tool: ${name}`);
      upstream.calls.push(Object.assign(call, { name, args, meta, key: meta["propylon/idempotency-key"] }));
      try {
        const answer = await (tools[name].run ?? tools[name])(args, call);
        if (answer?.content || answer?.resultType || answer?.rawResult) return answer;
        return {
          content: [{ type: "text", text: typeof answer === "string" ? answer : JSON.stringify(answer ?? null) }],
        };
      } catch (error) {
        if (error.rpcError) throw error;
        return { content: [{ type: "text", text: error.message }], isError: true };
      }
    },
    ...methods,
  };

  /** Handles one message. `line` is the way back: `send` a notification, `end` with the answer, `drop` or `fail`. */
  async function receive(raw, headers, line) {
    const { id, method, params = {} } = JSON.parse(raw);
    upstream.requests.push({ method, params, headers, raw });
    if (upstream.hung) return;
    if (method === "notifications/cancelled") running.get(params.requestId)?.();
    if (id === undefined || method === undefined) return line.end();
    if (method === "subscriptions/listen" && modern) return line.listen();

    const aborter = new AbortController();
    const progressToken = params._meta?.progressToken;
    const instead = (action) => (status) => {
      call.dropped = true;
      action(status);
    };
    const call = { params, headers, raw, cancelled: false, dropped: false };
    const actions = {
      signal: aborter.signal,
      drop: instead(line.drop),
      fail: instead(line.fail ?? line.drop),
      progress(progress) {
        const message = { jsonrpc: "2.0", method: "notifications/progress", params: { ...progress, progressToken } };
        if (progressToken !== undefined) line.send(JSON.stringify(message));
      },
    };
    for (const [name, value] of Object.entries(actions)) Object.defineProperty(call, name, { value });
    const cancel = () => {
      call.cancelled = true;
      aborter.abort();
    };
    running.set(id, cancel);
    if (modern) line.onLeave?.(cancel);
    let answer;
    try {
      if (!Object.hasOwn(handlers, method)) throw rpcError(-32601, "Method not found");
      const result = await handlers[method](params, call);
      answer = `"result":${result.rawResult ?? JSON.stringify(modern ? { resultType: "complete", ...result } : result)}`;
    } catch (error) {
      answer = `"error":${JSON.stringify(error.rpcError ?? { code: -32603, message: error.message })}`;
    }
    running.delete(id);
    if (!call.dropped) line.end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},${answer}}`);
  }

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
      upstream.processes.push(JSON.parse(hello));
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

  const server =
    transport === "stdio"
      ? createTcpServer(serveStdio)
      : tls
        ? createHttpsServer(tls, serveHttp)
        : createHttpServer(serveHttp);
  server.on("connection", (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
  });
  await upstream.start();
  cleanUp(upstream.stop);
  return upstream;
}
