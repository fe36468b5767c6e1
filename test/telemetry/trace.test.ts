import { createServer } from "node:http";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { CLIENT, startCollector, traceparentOf } from "./collector.ts";

async function tracedGateway(telemetry, env = {}) {
  const pages = await startUpstream({ search: readTool(() => "Found."), publish: () => "Published." });
  const settings = { telemetry, servers: { pages: pages.entry }, callers: { phone: { tools: ["*"] } } };
  const gateway = await startGateway(settings, { env });
  const call = (traceparent, tool = "pages_search") => gateway.call("phone", tool, {}, { headers: { traceparent } });
  return { gateway, pages, call, sent: () => pages.calls.at(-1).headers.traceparent };
}

test("with no collector, the client's context goes upstream unchanged, unless it is invalid", async () => {
  const { call, sent } = await tracedGateway({});
  await call(traceparentOf(CLIENT));
  expect(sent()).toBe(traceparentOf(CLIENT));

  const valid = traceparentOf(CLIENT);
  for (const invalid of [valid.replace("00", "ff"), valid.replace(CLIENT.traceId, "0".repeat(32)), `${valid}-more`]) {
    await call(invalid);
    expect(sent()).toBeUndefined();
  }
});

test("a client's choice not to sample is kept, a malformed context starts a new trace, and a fault is marked", async () => {
  const collector = await startCollector();
  const { gateway, pages, call, sent } = await tracedGateway(
    { otlp_url: `${collector.url}/v1/traces`, otlp_headers: { "x-team": "blue" } },
    { OTEL_SERVICE_NAME: "edge" },
  );
  await call(traceparentOf(CLIENT, "00"));
  expect(sent()).toMatch(new RegExp(`^00-${CLIENT.traceId}-\\w{16}-00$`));
  await call("00-not-a-trace-01");
  const fresh = sent();
  await pages.stop();
  await call(traceparentOf(CLIENT));
  await gateway.stop();

  expect(collector.spans).toMatchObject([
    { url: "/v1/traces", headers: { "x-team": "blue" }, resource: { "service.name": "edge" }, status: { code: 0 } },
    { traceId: CLIENT.traceId, status: { code: 2 } },
  ]);
  expect(traceparentOf(collector.spans[0])).toBe(fresh);
});

test("a write that is approved after a restart is still sent in its client's trace", async () => {
  const { gateway, pages, call, sent } = await tracedGateway({ otlp_url: (await startCollector()).url });
  const { json } = await call(traceparentOf(CLIENT), "pages_publish");
  await gateway.restart();
  await gateway.api("POST", `/approvals/${json.approval_id}/approve`, {});
  await expect.poll(() => pages.calls).toHaveLength(1);
  expect(sent()).toContain(CLIENT.traceId);
});

test("a collector that refuses is reported, and fails no call", async () => {
  const otlp_url = await listenOnLoopback(createServer((_request, response) => response.writeHead(403).end()));
  const { gateway, call } = await tracedGateway({ otlp_url });
  expect((await call(traceparentOf(CLIENT))).text).toBe("Found.");
  await expect.poll(() => gateway.stderr).toContain("Traces are being dropped");
});
