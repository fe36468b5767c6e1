// The handler alone, over a scripted path, so that the test sees exactly when an answer counts as delivered.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, test, vi } from "vitest";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { createMcpHandler } from "../../src/http/mcp/mcp-handler.ts";
import { systemClock } from "../../src/lib/async/clock.ts";
import { manualClock, quietLogger, settingsFrom } from "../support/context.ts";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";
import { legacy, send } from "./wire.ts";

const MIB = 1024 * 1024;

async function startHandler(clock = systemClock) {
  const calls = [];
  const responses = [];
  const call = (grant, { onProgress }) =>
    new Promise((resolve) => {
      const made = { signal: grant.signal, onProgress, delivered: false };
      const onDelivered = () => (made.delivered = true);
      made.answer = (text) => resolve({ kind: "result", result: { content: [{ type: "text", text }] }, onDelivered });
      calls.push(made);
    });
  const handler = createMcpHandler({
    settings: new LiveSettings(settingsFrom({})),
    clock,
    logger: quietLogger,
    identity: { owner: async () => ({ caller: "phone", actor: "" }) },
    calls: { call },
  });
  const server = createServer((request, response) => responses.push(response) && handler.handle(request, response));
  const url = await listenOnLoopback(server);

  /** A client that sends a call and reads nothing. */
  async function deafClient() {
    const body = JSON.stringify(legacy("tools/call", { name: "a", _meta: { progressToken: 1 } }).body);
    const socket = connect(server.address().port, "127.0.0.1").pause();
    cleanUp(() => socket.destroy());
    const headers = `host: a\r\ncontent-type: application/json\r\naccept: text/event-stream\r\ncontent-length: ${body.length}`;
    socket.write(`POST /mcp HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
    await expect.poll(() => calls).toHaveLength(1);
    return socket;
  }
  return { url, calls, responses, deafClient };
}

test("an answer counts as delivered once a client has been sent all of it", async () => {
  const { calls, responses, deafClient } = await startHandler();
  const socket = await deafClient();
  calls[0].answer("x".repeat(32 * MIB));
  await expect.poll(() => responses[0].writableEnded).toBe(true);
  expect(calls[0].delivered).toBe(false);
  socket.resume();
  await expect.poll(() => calls[0].delivered).toBe(true);
});

test("an answer is not delivered to a client that left before it, or in the middle of it", async () => {
  for (const leavesFirst of [true, false]) {
    const { calls, responses, deafClient } = await startHandler();
    const socket = await deafClient();
    if (!leavesFirst) {
      calls[0].answer("x".repeat(32 * MIB));
      await expect.poll(() => responses[0].writableEnded).toBe(true);
    }
    socket.destroy();
    await once(responses[0], "close");
    calls[0].answer("late");
    await new Promise(setImmediate);
    expect(calls[0]).toMatchObject({ delivered: false, signal: { aborted: leavesFirst } });
  }
});

test("an answer is not delivered to a client that has cancelled", async () => {
  const { url, calls } = await startHandler();
  const answer = send(url, legacy("tools/call", { name: "a" }, 5));
  await expect.poll(() => calls).toHaveLength(1);
  await send(url, { body: { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 5 } } });
  calls[0].answer("unwanted");
  expect((await answer).messages).toEqual([]);
  expect(calls[0]).toMatchObject({ delivered: false, signal: { aborted: true } });
});

test("progress does not pile up for a client that does not read, and others are served", async () => {
  const { url, calls, responses, deafClient } = await startHandler();
  await deafClient();
  const message = "x".repeat(64 * 1024);
  for (let progress = 0; progress < 1000; progress++) calls[0].onProgress({ progress, message });
  expect(responses[0].writableLength).toBeLessThan(MIB);
  expect((await send(url, legacy("ping"))).result).toEqual({});
});

test("a held answer is never silent for more than five seconds, and no timer outlives it", async () => {
  const clock = manualClock();
  const { calls, responses, deafClient } = await startHandler(clock);
  const socket = await deafClient();
  let received = "";
  socket.on("data", (chunk) => (received += chunk)).resume();
  for (let beats = 1; beats <= 100; beats++) {
    clock.advance(5000);
    await expect.poll(() => received.split("\n: keep-alive").length - 1, { interval: 1 }).toBe(beats);
  }
  calls[0].answer("at last");
  await once(responses[0], "finish");
  const after = vi.spyOn(clock, "after");
  clock.advance(60_000);
  expect(after).not.toHaveBeenCalled();
});
