// Each limit at its default, through the endpoints of a gateway with a small heap.
import { once } from "node:events";
import { beforeAll, describe, expect, test } from "vitest";
import { startScriptedModel } from "../support/scripted-model.ts";
import { rawResult, readTool, startUpstream } from "../support/upstream.ts";
import { callText, chatText, expectServed, MIB, openSocket, post, startCapped, TOOLS } from "./rig.ts";

const TRANSPORTS = ["http", "stdio", "sse"];
const nested = (levels) => `${"[".repeat(levels)}${"]".repeat(levels)}`;
const tiny = (bytes) => `[${"{},".repeat(bytes / 3)}{}]`;

let gateway;
let model;
let settings;
const upstreams = {};

beforeAll(async () => {
  const tools = {
    ...TOOLS,
    deep: readTool(() => rawResult(`{"content":[],"structuredContent":{"a":${nested(200_000)}}}`)),
    tiny: readTool(() => rawResult(`{"content":[],"structuredContent":{"a":${tiny(12_000_000)}}}`)),
    hang: readTool((_args, call) => once(call.signal, "abort")),
  };
  for (const transport of TRANSPORTS) upstreams[transport] = await startUpstream(tools, { transport });
  model = await startScriptedModel();
  const { http, stdio, sse } = upstreams;
  settings = {
    models: model.models(),
    servers: { s: http.entry, http: http.entry, stdio: stdio.entry, sse: sse.entry },
  };
  gateway = await startCapped(settings, 192);
});

const reached = () => upstreams.http.calls.length + model.requests.length;

describe.each([
  ["/mcp", "rude", 4 * MIB, "limits.request_bytes"],
  ["/api/freeze", "admin", 4 * MIB, "limits.request_bytes"],
  ["/v1/chat/completions", "rude", 32 * MIB, "limits.model_request_bytes"],
])("on %s", (path, as, limit, setting) => {
  const url = () => (path.startsWith("/v1") ? gateway.agentUrl : gateway.url) + path;
  const refusal = new RegExp(`^HTTP/1.1 413 .*${limit} bytes \\(${setting}\\)`, "s");

  test("a length above the limit is refused before any of the body has come", async () => {
    const client = (await openSocket(url())).listen().begin(as, limit + 1);
    await expect.poll(() => client.heard).toMatch(refusal);
  });

  test("a body with no length is refused as it passes the limit, and its connection serves the next request", async () => {
    const client = (await openSocket(url())).listen().begin(as);
    client.socket.write(`${(limit + 1).toString(16)}\r\n${" ".repeat(limit + 1)}\r\n`);
    await expect.poll(() => client.heard).toMatch(refusal);
    client.socket.write("0\r\n\r\n");
    client.send(as, "{");
    await expect.poll(() => client.heard).toContain("not valid JSON");
  });

  test.each([
    ["deep nesting", nested(200), "128 levels (limits.json_depth)"],
    ["nesting that fills the request", nested(2_000_000), "128 levels (limits.json_depth)"],
    ["JSON that would not fit the heap", tiny(4_000_000), "--max-old-space-size"],
  ])("%s is refused by the limit's name, and goes no further", async (_kind, value, named) => {
    const before = reached();
    const body = (path === "/mcp" ? callText("s_ping", { a: "VALUE" }) : chatText("VALUE")).replace('"VALUE"', value);
    expect((await post(url(), as, body)).text).toContain(named);
    expect(reached()).toBe(before);
    await expectServed(gateway, "rude");
  });
});

test("a request of exactly the limit arrives whole", async () => {
  const room = 4 * MIB - callText("s_length", { text: "" }).length;
  const { text } = await post(`${gateway.url}/mcp`, "rude", callText("s_length", { text: "x".repeat(room) }));
  expect(text).toContain(`"text":"${room}"`);
});

test.each(TRANSPORTS)(
  "over %s a result past a limit fails that call alone, and one just within arrives",
  async (server) => {
    for (const [tool, args, setting] of [
      ["sized", { bytes: 40 * MIB }, "limits.result_bytes"],
      ["deep", {}, "limits.json_depth"],
      ["tiny", {}, "--max-old-space-size"],
    ]) {
      const { json } = await gateway.call("rude", `${server}_${tool}`, args);
      expect(json).toMatchObject({ status: "limit_reached", next_step: expect.stringContaining(setting) });
    }
    const bytes = 16 * MIB - 200;
    expect((await gateway.call("rude", `${server}_sized`, { bytes })).text.length).toBe(bytes);
  },
);

test("the answers of a batch share the limit on one result", async () => {
  const calls = [1, 2, 3].map((id) => callText("stdio_sized", { bytes: 6 * MIB }, id));
  const { text } = await post(`${gateway.url}/mcp`, "rude", `[${calls},${callText("s_ping", {}, 4)}]`);
  expect(JSON.parse(text).map(({ result, error }) => error?.message ?? result.content[0].text.length)).toEqual([
    6 * MIB,
    6 * MIB,
    expect.stringContaining("limits.result_bytes"),
    "pong".length,
  ]);
});

test("a tool or a model that takes too long is given up, by the limit's name", async () => {
  await gateway.reload({
    ...settings,
    callers: { rude: { tools: ["*"], models: ["*"] } },
    limits: { tool_seconds: 0.2, model_silence_seconds: 0.2 },
  });
  model.script = () => ({ end: "hang" });
  for (const server of TRANSPORTS)
    expect((await gateway.call("rude", `${server}_hang`)).text).toContain("0.2 s (limits.tool_seconds)");
  expect((await post(`${gateway.agentUrl}/v1/chat/completions`, "rude", chatText("Hello"))).text).toContain(
    "0.2 s (limits.model_silence_seconds)",
  );
});
