import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

const REPORT_HEAP = `data:text/javascript,process.on("SIGUSR2", () => { gc(); console.log("heap", process.memoryUsage().heapUsed); });`;
const AT_ONCE = 200;

test("after 1,000 clients have called and vanished, every call is cancelled and memory is back where it was", async () => {
  const upstream = await startUpstream(
    { wait: readTool((_args, call) => once(call.signal, "abort")) },
    { revision: "2026-07-28" },
  );
  const gateway = await startGateway(
    { servers: { s: upstream.entry }, callers: { me: { tools: ["*"], limits: { calls_per_minute: 100_000 } } } },
    { nodeArgs: ["--expose-gc", "--import", REPORT_HEAP] },
  );
  const headers = {
    authorization: `Bearer ${tokenOf("me")}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "s_wait", arguments: { padding: "x".repeat(4000) } },
  });

  async function comeAndVanish() {
    const expected = upstream.calls.length + AT_ONCE;
    const clients = Array.from({ length: AT_ONCE }, () =>
      request(`${gateway.url}/mcp`, { method: "POST", headers, agent: false })
        .on("error", () => {})
        .end(body),
    );
    await expect.poll(() => upstream.calls.length).toBe(expected);
    for (const client of clients) client.destroy();
    await expect.poll(() => upstream.calls.filter((call) => call.cancelled).length).toBe(expected);
  }
  async function heap() {
    gateway.stdout = "";
    gateway.process.kill("SIGUSR2");
    await expect.poll(() => gateway.stdout).toMatch(/heap \d+\n/);
    return Number(/heap (\d+)/.exec(gateway.stdout)[1]);
  }

  // The first rounds pay for compiled code and pools.
  for (let clients = 0; clients < 2 * AT_ONCE; clients += AT_ONCE) await comeAndVanish();
  const before = await heap();
  for (let clients = 0; clients < 1000; clients += AT_ONCE) await comeAndVanish();
  // Keeping the arguments alone would take twice this.
  await expect.poll(heap, { interval: 500 }).toBeLessThan(before + 2_000_000);
});
