import { createServer, request as forward } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listenOnLoopback } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { startFleet, textOf } from "./harness.ts";

/** Stands before an upstream. `intercept` answers a request itself by returning something. */
async function behindProxy(upstream, intercept) {
  const proxy = createServer(async (request, response) => {
    const body = await readAll(request);
    if (intercept(request, response, body ? JSON.parse(body) : {})) return;
    const { method, headers } = request;
    forward(upstream.url, { method, headers }, (answer) =>
      answer.on("error", () => {}).pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
      .on("error", () => response.destroy())
      .end(body);
  });
  return listenOnLoopback(proxy);
}

test("after a forgotten session reads and writes go through, each once, on one new session", async () => {
  const upstream = await startUpstream({ get: readTool(() => "got"), put: () => "put" });
  const fleet = await startFleet({ s: upstream.entry });
  upstream.forgetSessions();
  expect((await Promise.all([1, 2, 3].map(() => fleet.read("s_get")))).map(textOf)).toEqual(["got", "got", "got"]);
  expect(upstream.requests.filter(({ method }) => method === "initialize")).toHaveLength(2);

  upstream.forgetSessions();
  expect(textOf(await fleet.write("s_put"))).toBe("put");
  expect(upstream.calls).toHaveLength(4);
});

test("a write in flight outlives the loss of its session", async () => {
  let release;
  const upstream = await startUpstream({
    get: readTool(() => "got"),
    put: () => new Promise((resolve) => (release = resolve)),
  });
  const fleet = await startFleet({ s: upstream.entry });
  const write = fleet.write("s_put");
  await expect.poll(() => release).toBeDefined();
  upstream.forgetSessions();
  expect(textOf(await fleet.read("s_get"))).toBe("got");
  release("written");
  expect(textOf(await write)).toBe("written");
});

test("only a status that turns a request away counts as not sent", async () => {
  const upstream = await startUpstream({ put: ({ status }, call) => call.fail(status) }, { sessions: false });
  const fleet = await startFleet({ s: upstream.entry });
  const kinds = {
    401: "not_sent",
    403: "not_sent",
    429: "not_sent",
    200: "lost",
    202: "lost",
    303: "lost",
    400: "lost",
    500: "lost",
    502: "lost",
    504: "lost",
  };
  for (const [status, kind] of Object.entries(kinds)) {
    expect([status, (await fleet.write("s_put", { status: Number(status) })).kind]).toEqual([status, kind]);
  }
  expect(upstream.calls).toHaveLength(Object.keys(kinds).length);
});

test("a write that times out is lost, and is not told to stop", async () => {
  const upstream = await startUpstream({
    put: () => new Promise(() => {}),
    get: readTool(() => new Promise(() => {})),
  });
  const fleet = await startFleet({ s: { ...upstream.entry, timeout: 2 } });
  const lost = { kind: "lost", reason: "timeout" };
  expect(await Promise.all([fleet.write("s_put"), fleet.read("s_get")])).toMatchObject([lost, lost]);
  await expect.poll(() => ["put", "get"].map((name) => upstream.callsOf(name)[0]?.cancelled)).toEqual([false, true]);
});

test("each call carries its own actor and trace, and the configured credentials", async () => {
  const upstream = await startUpstream({ get: readTool(() => "got") }, { token: "the-upstream-token" });
  const fleet = await startFleet({
    s: { url: upstream.url, headers: { ...upstream.entry.headers, "X-AgentKeys-Actor": "user:{actor}" } },
  });
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  for (const more of [{ actor: "ann", traceparent }, { actor: "$&" }, {}]) await fleet.read("s_get", {}, more);
  expect(upstream.calls.map(({ headers }) => [headers["x-agentkeys-actor"], headers.traceparent])).toEqual([
    ["user:ann", traceparent],
    ["user:$&", undefined],
    [undefined, undefined],
  ]);
  expect(upstream.requests[0].headers["x-agentkeys-actor"]).toBe("user:propylon");
});

test("the idempotency key replaces the caller's in the configured argument, where the tool can take it", async () => {
  const upstream = await startUpstream({
    put: {
      run() {},
      inputSchema: { type: "object", properties: { request_id: {} }, required: ["request_id", "title"] },
    },
    closed: { run() {}, inputSchema: { type: "object", additionalProperties: false } },
  });
  const fleet = await startFleet({ s: { ...upstream.entry, idempotency: { argument: "request_id" } } });
  await fleet.write("s_put", { title: "t", request_id: "the caller's" });
  await fleet.write("s_closed");
  expect(upstream.calls.map(({ args }) => args)).toEqual([{ title: "t", request_id: "key-1" }, {}]);
  expect(fleet.tool("s_put")).toMatchObject({ honoursKey: true, definition: { inputSchema: { required: ["title"] } } });
  expect(fleet.tool("s_closed").honoursKey).toBe(false);
});

test("a redirect is followed on the same host, and credentials never go to another", async () => {
  const upstream = await startUpstream({ get: readTool(() => "got") }, { token: "the-upstream-token" });
  const other = await startUpstream();
  const targets = { "/mcp": "/mcp/", "/away": other.url };
  const origin = await behindProxy(
    upstream,
    ({ url }, response) => targets[url] && response.writeHead(307, { location: targets[url] }).end(),
  );
  const fleet = await startFleet({
    near: { ...upstream.entry, url: `${origin}/mcp` },
    far: { ...upstream.entry, url: `${origin}/away` },
  });
  expect(textOf(await fleet.read("near_get"))).toBe("got");
  expect(fleet.healthOf("far")).toMatchObject({ state: "down", detail: expect.stringContaining("redirect") });
  expect(other.requests).toEqual([]);
});

test("a redirect holds for its own request, and the next goes to the configured address", async () => {
  const upstream = await startUpstream({ put: () => "put" });
  const paths = [];
  const origin = await behindProxy(upstream, ({ url }, response, { params }) => {
    const doc = params?.arguments?.doc;
    if (doc) paths.push(`${doc} ${url}`);
    return doc === "one" && url === "/mcp" && response.writeHead(307, { location: "/mcp/docs/one" }).end();
  });
  const fleet = await startFleet({ s: { url: `${new URL(origin).origin}/mcp` } });
  for (const doc of ["one", "two"]) await fleet.write("s_put", { doc });
  expect(paths).toEqual(["one /mcp", "one /mcp/docs/one", "two /mcp"]);
});

test("a stream that the server ends early is resumed, and the call is not sent again", async () => {
  const upstream = await startUpstream({ put() {} });
  const ids = [];
  const stream = (response, text) => response.writeHead(200, { "content-type": "text/event-stream" }).end(text);
  const url = await behindProxy(upstream, ({ headers }, response, { id, method }) => {
    if (method === "tools/call") return ids.push(id) && stream(response, "id: e1\r\nretry: 10\r\ndata:\r\n\r\n");
    const answer = `data: {"jsonrpc":"2.0","id":${ids[0]},\ndata: "result":{"content":[{"type":"text","text":"late"}]}}\n\n`;
    return headers["last-event-id"] === "e1" && stream(response, answer);
  });
  const fleet = await startFleet({ s: { url } });
  expect(textOf(await fleet.write("s_put"))).toBe("late");
  expect(ids).toHaveLength(1);
});

test("a server that cannot be used says why, without its secrets", async () => {
  const upstream = await startUpstream({}, { token: "the-right-token" });
  const page = await listenOnLoopback(createServer((_request, response) => response.end("<html>")));
  const quits = "console.error('bad key', process.env.API_KEY); process.exit(3)";
  const fleet = await startFleet({
    token: { url: upstream.url },
    page: { url: page },
    missing: { command: "no-such-program" },
    folder: { command: "node", cwd: "nowhere" },
    quits: { command: process.execPath, args: ["-e", quits], env: { API_KEY: "a-secret-that-is-long" } },
  });
  expect(Object.fromEntries(fleet.health().map(({ name, detail }) => [name, detail]))).toEqual({
    token: expect.stringContaining("HTTP 401"),
    page: expect.stringContaining("HTTP 200, with no MCP answer"),
    missing: expect.stringMatching(/no-such-program (was not found|ENOENT)/),
    folder: expect.stringContaining("nowhere does not exist"),
    quits: "The server exited with status 3. It said: bad key [redacted]",
  });
});
