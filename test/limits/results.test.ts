// Results that are each within the limit, and together far larger than the heap.
import { createServer } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { listenOnLoopback } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { callText, expectServed, MIB, openSocket, post, startCapped, TOOLS, times } from "./rig.ts";

const AT_ONCE = 24;
const large = "x".repeat(3 * MIB);

let gateway;
let gathered = [];
/** Takes each tool call's response and its whole text, and answers as the test likes. */
let answer;

/** Resolves for all at once, when the last has asked. */
const together = () =>
  new Promise((resolve) => {
    if (gathered.push(resolve) < AT_ONCE) return;
    for (const go of gathered) go();
    gathered = [];
  });

const inputSchema = { type: "object" };
const RESULTS = {
  initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} } },
  "tools/list": {
    tools: [
      { name: "get", inputSchema, annotations: { readOnlyHint: true } },
      { name: "put", inputSchema },
    ],
  },
  "tools/call": { content: [{ type: "text", text: large }] },
};

async function serveRaw(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method } = JSON.parse(await readAll(request));
  const text = JSON.stringify({ jsonrpc: "2.0", id, result: RESULTS[method] ?? {} });
  if (method === "tools/call") answer(response, text);
  else response.end(text);
}

beforeAll(async () => {
  const tools = { ...TOOLS, get: readTool(() => together().then(() => large)) };
  const upstream = await startUpstream(tools, { transport: "stdio" });
  const url = await listenOnLoopback(createServer(serveRaw));
  gateway = await startCapped({
    servers: { s: upstream.entry, raw: { url } },
    rules: [{ tools: ["raw_put"], then: "allow" }],
  });
});

const lengthFrom = async (server) => (await gateway.call("rude", `${server}_get`)).text.length;
const events = (response) => response.setHeader("content-type", "text/event-stream");

test.each([
  ["stdio", "s"],
  ["HTTP bodies", "raw", (response, text) => response.end(text)],
  ["HTTP bodies that close", "raw", (response, text) => response.setHeader("connection", "close").end(text)],
  ["an event stream each", "raw", (response, text) => events(response).end(`data: ${text}\n\n`)],
])("many large results at once all arrive, over %s", async (_kind, server, send) => {
  answer = (response, text) => together().then(() => send(response, text));
  expect(await times(AT_ONCE, () => lengthFrom(server))).toEqual(Array(AT_ONCE).fill(large.length));
});

test("so do those of many writes", async () => {
  answer = (response, text) => together().then(() => response.end(text));
  const answers = await times(AT_ONCE, (number) => gateway.call("rude", "raw_put", { number }));
  expect(answers.map(({ text }) => text.length)).toEqual(Array(AT_ONCE).fill(large.length));
});

test("large results that stall hold up no other server, and give their turns back when they break off", async () => {
  const stalled = [];
  answer = (response, text) => response.write(text.slice(0, 200_000), () => stalled.push(response));
  const lengths = times(6, () => lengthFrom("raw"));
  await expect.poll(() => stalled.length).toBe(6);
  expect((await gateway.call("calm", "s_sized", { bytes: MIB })).text).toHaveLength(MIB);
  await expectServed(gateway, "rude");

  // A read whose connection breaks is sent once more.
  answer = (response, text) => response.end(text);
  for (const response of stalled) response.destroy();
  expect(await lengths).toEqual(Array(6).fill(large.length));
});

test("a caller with too much unread is refused more, and is served again once that is gone", async () => {
  const body = callText("s_sized", { bytes: 14 * MIB });
  const ask = async (as) => (await post(`${gateway.url}/mcp`, as, body)).text;
  const before = (await gateway.entries({ tool: "s_sized" })).length;
  const deaf = await times(5, async () => (await openSocket(`${gateway.url}/mcp`)).send("rude", body));
  await expect.poll(async () => (await gateway.entries({ tool: "s_sized" })).length).toBe(before + 5);

  const medium = { bytes: 100_000 };
  expect((await post(`${gateway.url}/mcp`, "rude", callText("s_sized", medium))).text).toMatch(
    /answers unread \(limits.result_bytes\)/,
  );
  await expectServed(gateway, "rude");
  expect((await gateway.call("calm", "s_sized", medium)).text).toHaveLength(medium.bytes);

  for (const { socket } of deaf) socket.destroy();
  await expect.poll(async () => (await ask("rude")).length).toBeGreaterThan(14 * MIB);
});
