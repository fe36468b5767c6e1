// LIVE_MODEL_URL=http://127.0.0.1:11434/v1 LIVE_MODEL=NAME [LIVE_MODEL_KEY=…] npm run test:live
import { randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

const { LIVE_MODEL_URL: url, LIVE_MODEL: model, LIVE_MODEL_KEY: api_key } = process.env;
const SECONDS = 1500;

const lookUp = (description, argument, run) =>
  readTool(run, {
    description,
    inputSchema: { type: "object", properties: { [argument]: { type: "string" } }, required: [argument] },
  });

test("a real model chooses the right tool through Hermes, and answers with its result", {
  timeout: (SECONDS + 300) * 1000,
}, async () => {
  if (!url || !model)
    throw new Error("Set LIVE_MODEL_URL to an OpenAI-compatible base URL, and LIVE_MODEL to a model there.");
  // Made up for this run, so the answer cannot come from anywhere but the tool.
  const stock = String(randomInt(1000, 10_000));
  const shop = await startUpstream({
    opening_hours: lookUp("Gives the shop's opening hours on a day of the week.", "day", () => "9 to 5"),
    stock_level: lookUp("Gives the number of units of a product that are in stock.", "product", () => `${stock} units`),
  });
  const gateway = await startGateway({
    // Bounded by steps and output rather than by money, since the endpoint's price is not known.
    models: { default: { max_output_tokens: 1024, backends: [{ url, model, api_key, price: "free" }] } },
    agents: { hermes: await managedHermes({ lanes: 1, toolsets: [] }) },
    servers: { shop: shop.entry },
    callers: { tester: { tools: ["*"], limits: { job_steps: 6, job_seconds: SECONDS } } },
    limits: { model_silence_seconds: SECONDS },
  });
  await agentsUp(gateway);

  const task = "How many units of the product 'lantern' are in stock? Use a tool, then answer with the number.";
  let { json: job } = await gateway.call("tester", "hermes_execute_task", { task });
  while (["pending", "running"].includes(job.status))
    ({ json: job } = await gateway.call("tester", "hermes_check", { job_id: job.job_id, wait_s: 30 }));

  console.log({ model, stock, calls: shop.calls.map(({ name, args }) => `${name} ${JSON.stringify(args)}`), job });
  expect(shop.calls.map(({ name }) => name)).toContain("stock_level");
  expect(job.status).toBe("completed");
  expect(job.result.replace(/[,. ]/g, "")).toContain(stock);
});
