import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { callsInTurn, startScriptedModel } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { CLIENT, startCollector, traceparentOf } from "./collector.ts";

test("one trace runs from the client through a job to the model and a tool, and holds none of their text", async () => {
  const collector = await startCollector();
  const model = await startScriptedModel(callsInTurn({ name: "pages_search", args: { query: "parsnip" } }));
  const pages = await startUpstream({ search: readTool(() => "Found a swede.") });
  const gateway = await startGateway({
    telemetry: { otlp_url: collector.url },
    models: model.models(),
    servers: { pages: pages.entry },
    agents: { hermes: await managedHermes({ lanes: 1 }) },
    callers: { phone: { tools: ["hermes_*"], job_tools: ["pages_*"], limits: { wait_seconds: 100 } } },
  });
  await agentsUp(gateway);

  const headers = { traceparent: traceparentOf(CLIENT) };
  const { json } = await gateway.call("phone", "hermes_execute_task", { task: "Look for turnips." }, { headers });
  expect(json.status).toBe("completed");
  await gateway.stop();

  const childrenOf = (parent) =>
    collector.spans.filter(({ traceId, parentSpanId }) => traceId === parent.traceId && parentSpanId === parent.spanId);
  const [call] = childrenOf(CLIENT);
  const [job] = childrenOf(call);
  const [first, tool, second] = childrenOf(job);
  expect([call, job, ...childrenOf(job)].map(({ name }) => name)).toEqual([
    "tools/call hermes_execute_task",
    "job hermes",
    "model.call",
    "tools/call pages_search",
    "model.call",
  ]);
  expect(job.attributes).toMatchObject({ "propylon.job_id": json.job_id, "propylon.outcome": "completed" });
  expect(first.attributes).toMatchObject({ "propylon.model": "default", "propylon.cost_usd": 0.0002 });

  expect(model.requests.map(({ headers }) => headers.traceparent)).toEqual(
    [first, second].map((s) => traceparentOf(s)),
  );
  expect(pages.calls[0].headers.traceparent).toBe(traceparentOf(tool));
  expect(pages.calls[0].meta.traceparent).toBe(traceparentOf(tool));
  expect(JSON.stringify(collector.spans)).not.toMatch(/turnips|parsnip|swede/);
});
