// Our client, held to servers that others wrote.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { cleanUp, freePort, listenOnLoopback } from "../support/scratch.ts";
import { EVERYTHING, startFleet, textOf } from "./harness.ts";

// It has no setting for the address that it listens on.
const ON_LOOPBACK = new URL("../support/on-loopback.mjs", import.meta.url).href;

async function serveEverything(transport, port) {
  const child = spawn(process.execPath, ["--import", ON_LOOPBACK, EVERYTHING, transport], {
    env: { PORT: port },
    stdio: "ignore",
  });
  cleanUp(() => child.kill());
  await expect.poll(() => fetch(`http://127.0.0.1:${port}/`).then(({ status }) => status)).toBe(404);
  return child;
}

test.each([
  ["streamableHttp", "/mcp"],
  ["sse", "/sse"],
])("the reference server over %s is found out, and followed through a restart", async (transport, path) => {
  const port = await freePort();
  const child = await serveEverything(transport, port);
  const fleet = await startFleet({ e: { url: `http://127.0.0.1:${port}${path}` } });
  expect(textOf(await fleet.read("e_echo", { message: "one" }))).toBe("Echo: one");
  const progress = [];
  await fleet.read(
    "e_trigger-long-running-operation",
    { duration: 0.1, steps: 2 },
    { onProgress: (step) => progress.push(step.progress) },
  );
  expect(progress).toEqual([1, 2]);

  await once(child.kill() && child, "exit");
  await serveEverything(transport, port);
  await expect.poll(async () => textOf(await fleet.read("e_echo", { message: "two" }))).toBe("Echo: two");
  expect(new Set(Object.values(fleet.states()))).toEqual(new Set(["pinned"]));
});

test("the SDK's server on 2026-07-28 takes our headers, asks for input, logs and announces changes", async () => {
  const region = { type: "string", "x-mcp-header": "Region" };
  const tools = [{ name: "café", inputSchema: { type: "object", properties: { region } } }];
  const inputRequests = {
    sure: {
      method: "elicitation/create",
      params: { message: "Sure?", requestedSchema: { type: "object", properties: {} } },
    },
  };
  const headers = [];
  const handler = createMcpHandler(() => {
    const server = new Server(
      { name: "sdk", version: "1" },
      { capabilities: { tools: { listChanged: true }, logging: {} } },
    );
    server.setRequestHandler("tools/list", () => ({ tools }));
    server.setRequestHandler("tools/call", async (_request, { mcpReq, http }) => {
      headers.push(http.req.headers.get("mcp-param-region"));
      if (!mcpReq.inputResponses) return { resultType: "input_required", inputRequests, requestState: "round-1" };
      await mcpReq.log("info", "working");
      return { content: [{ type: "text", text: mcpReq.inputResponses.sure.action }] };
    });
    return server;
  });
  const url = await listenOnLoopback(createServer(getRequestListener(handler.fetch, { overrideGlobalObjects: false })));
  const fleet = await startFleet({ s: { url } });
  const [name] = fleet.names();
  const args = { region: "Zürich" };
  expect(await fleet.read(name, args)).toMatchObject({ kind: "rejected", error: { code: -32021 } });

  const meta = {
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
    "io.modelcontextprotocol/logLevel": "info",
  };
  expect((await fleet.read(name, args, { meta })).result).toMatchObject({
    resultType: "input_required",
    inputRequests,
    requestState: "round-1",
  });
  const logs = [];
  const continuation = { inputResponses: { sure: { action: "accept", content: {} } }, requestState: "round-1" };
  const second = await fleet.read(name, args, { meta, continuation, onLog: ({ data }) => logs.push(data) });
  expect([second.result, logs]).toEqual([{ content: [{ type: "text", text: "accept" }] }, ["working"]]);
  expect(headers[0]).toBe("=?base64?WsO8cmljaA==?=");

  tools.push({ name: "added", inputSchema: { type: "object" } });
  handler.notify.toolsChanged();
  await expect.poll(() => fleet.states().s_added, { timeout: 20_000 }).toBe("new");
});
