// Backends and servers that never stop talking.
import { once } from "node:events";
import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { listenOnLoopback } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { chatText, expectServed, post, startCapped, TOOLS } from "./rig.ts";

const event = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: {}, ...choice }] })}\n\n`;
const calling = (call) => event({ delta: { tool_calls: [call] } });

let gateway;
let upstream;
let backend;
let settings;

beforeAll(async () => {
  const url = await listenOnLoopback(
    createServer(async (request, response) => {
      const mine = backend;
      request.resume();
      response.writeHead(200, { "content-type": "text/event-stream" }).on("close", () => (mine.closed = true));
      while (!mine.closed)
        await new Promise((resolve) => response.write(mine.next(mine.sent++), () => setImmediate(resolve)));
    }),
  );
  const chatter = readTool(async (_args, call) => {
    const timer = setInterval(() => call.progress({ progress: 1, message: "x".repeat(10_000) }), 1);
    await once(call.signal, "abort").finally(() => clearInterval(timer));
  });
  upstream = await startUpstream({ ...TOOLS, chatter });
  const backends = [{ url, model: "endless", price: { input: 1, output: 1 } }];
  settings = {
    models: { default: { max_output_tokens: 500, backends } },
    servers: { s: upstream.entry, brief: { ...upstream.entry, timeout: 0.5 } },
  };
  gateway = await startCapped(settings);
});

function ask(next, { stream = true, signal = undefined } = {}) {
  backend = { next, sent: 0, closed: false };
  return post(`${gateway.agentUrl}/v1/chat/completions`, "rude", chatText("Go on.", { stream }), signal);
}

test.each([
  ["text", () => event({ delta: { content: "more " } })],
  ["empty choices", (index) => event({ index, delta: { content: "" } })],
  ["finished choices", (index) => event({ index, finish_reason: "stop" })],
  ["empty tool calls", (index) => calling({ index, function: { arguments: "" } })],
  ["ids of one tool call", () => calling({ index: 0, id: "x".repeat(10_000) })],
  ["tool calls after its end", (index) => (index === 0 ? event({ finish_reason: "stop" }) : calling({ index }))],
])("a backend that streams %s for ever is cut at the output limit, and charged", async (_kind, next) => {
  expect((await ask(next)).text).toMatch(/data: \[DONE\]\n\n$/);
  await expect.poll(() => backend.closed).toBe(true);
  const { outcome, cost_usd } = (await gateway.entries({ event: "model.called" })).at(-1);
  expect([outcome, cost_usd > 0]).toEqual(["cut", true]);
});

test.each([true, false])(
  "an answer that is one endless line is cut, by the limit's name (stream: %s)",
  async (stream) => {
    const { text } = await ask((number) => (number === 0 ? "data: " : "x".repeat(100_000)), { stream });
    expect(text).toContain("limits.model_request_bytes");
    await expect.poll(() => backend.closed).toBe(true);
  },
);

test("a backend that says nothing at full speed holds up nobody, and ends when its client leaves", async () => {
  const leave = new AbortController();
  const asked = ask(() => `: still here\n\n${event({})}`, { signal: leave.signal }).catch(() => "left");
  await expect.poll(() => backend.sent).toBeGreaterThan(2000);
  await expectServed(gateway);
  leave.abort();
  expect(await asked).toBe("left");
  await expect.poll(() => backend.closed).toBe(true);
});

test("progress does not keep a tool call open past its time", async () => {
  const params = { name: "brief_chatter", _meta: { progressToken: 1 } };
  expect((await gateway.rpc("rude", "tools/call", params)).text).toContain("0.5 s (the server's `timeout`)");
  await expect.poll(() => upstream.callsOf("chatter")[0].cancelled).toBe(true);
});

test.each([
  ["comments", true, () => ": still here\n\n"],
  ["empty chunks", true, () => event({})],
  ["comments after its first words", true, (number) => (number === 0 ? event({ delta: { content: "So" } }) : ":\n\n")],
  ["white space before a whole answer", false, () => " "],
])("a backend that sends only %s is given up, by the limit's name", async (_kind, stream, next) => {
  const callers = { rude: { models: ["*"] } };
  await gateway.reload({ ...settings, callers, limits: { model_silence_seconds: 0.3 } });
  expect((await ask(next, { stream })).text).toContain("0.3 s (limits.model_silence_seconds)");
  await expect.poll(() => backend.closed).toBe(true);
});
