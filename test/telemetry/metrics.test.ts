import { createServer } from "node:http";
import { expect, test } from "vitest";
import { createMetricsHandler } from "../../src/telemetry/metrics-handler.ts";
import { testContext } from "../support/context.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { busyGateway, scrape } from "./busy-gateway.ts";

test("the metrics say what happened and what is open, and what is open survives a restart", async () => {
  const { gateway, pages } = await busyGateway();
  const open = {
    'propylon_open_writes{state="pending"}': 1,
    'propylon_open_writes{state="unknown"}': 1,
    'propylon_day_spend_usd{caller="phone"}': 0.5002,
    'propylon_day_limit_usd{caller="phone"}': 2,
    propylon_store_up: 1,
    propylon_audit_writable: 1,
  };
  const samples = await scrape(gateway.agentUrl);
  expect(samples).toMatchObject({
    ...open,
    'propylon_tool_calls_total{caller="phone",server="pages",outcome="ok"}': 2,
    'propylon_tool_call_duration_seconds_bucket{le="+Inf",server="pages"}': expect.toSatisfy((count) => count >= 2),
    'propylon_tool_refusals_total{caller="phone",status="denied"}': 1,
    'propylon_model_tokens_total{model="default",direction="output"}': 10,
    'propylon_spend_usd_total{caller="phone",kind="tool"}': 0.5,
    'propylon_spend_usd_total{caller="phone",kind="model"}': 0.0002,
    'propylon_audit_entries_total{event="write.unknown"}': 1,
    propylon_frozen: 0,
  });
  expect(samples.propylon_oldest_approval_age_seconds).toBeGreaterThan(0);
  expect(samples['propylon_anchor_lag_seconds{anchor="0",kind="url"}']).toBeGreaterThan(0);
  expect(Object.keys(samples).filter((name) => !name.startsWith("propylon_"))).toEqual([]);
  expect(await (await fetch(`${gateway.url}/metrics`)).text()).not.toContain("propylon_");

  await gateway.api("POST", "/freeze", {});
  await pages.stop();
  await gateway.restart();
  expect(await scrape(gateway.agentUrl)).toMatchObject({
    ...open,
    propylon_frozen: 1,
    'propylon_dependency_up{kind="server",name="pages"}': 0,
  });
});

test("nothing that a client chooses becomes a label", async () => {
  const { gateway, complete } = await busyGateway({ actors: ["*"] });
  for (const made of ["made-up-1", "made-up-2"]) {
    const headers = { "x-agentkeys-actor": made };
    await gateway.call("phone", made, {}, { headers });
    await gateway.call("phone", "pages_search", { made }, { headers });
    await complete(made, headers);
  }
  const names = Object.keys(await scrape(gateway.agentUrl)).join("\n");
  expect(names).toMatch(/propylon_tool_refusals_total[\s\S]*propylon_model_refusals_total/);
  expect(names).not.toContain("made-up");
});

test("a scrape works without the database, and says that it is gone", async () => {
  const context = await testContext();
  const handler = createMetricsHandler({ ...context, anchors: { states: async () => [] }, health: () => [] });
  await context.log.record({ event: "job.ended", agent: "hermes", caller: "a", outcome: "failed", duration_ms: 7000 });
  await context.store.read.selectFrom("facts").selectAll().execute();
  await context.close();
  const samples = await scrape(await listenOnLoopback(createServer(handler.handle)));
  expect(samples).toMatchObject({
    propylon_store_up: 0,
    'propylon_jobs_total{agent="hermes",caller="a",status="failed"}': 1,
    'propylon_job_duration_seconds_sum{agent="hermes"}': 7,
  });
  expect(samples).not.toHaveProperty(['propylon_open_writes{state="unknown"}']);
});
