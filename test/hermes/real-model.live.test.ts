// LIVE_MODEL_URL=http://127.0.0.1:11434/v1 LIVE_MODEL=NAME [LIVE_MODEL_KEY=…] [LIVE_MODEL_APIS=chat,anthropic] npm run test:live
import { randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { sandboxedHermes } from "../sandbox/rig.ts";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

const { LIVE_MODEL_URL: url, LIVE_MODEL: model, LIVE_MODEL_KEY: api_key } = process.env;
/** The first test runs on each of these, and the others on the first. */
const APIS = (process.env.LIVE_MODEL_APIS ?? "chat").split(",");
const SECONDS = 1500;
const SLOW = { timeout: (SECONDS + 300) * 1000 };

/** Runs one job to its end, and prints what the model did: a failure here is often the model's own. */
async function runLive(settings, request, api = APIS[0]) {
  if (!url || !model)
    throw new Error("Set LIVE_MODEL_URL to a model server's base URL, and LIVE_MODEL to a model there.");
  const gateway = await startGateway({
    // Bounded by steps and output rather than by money, since the endpoint's price is not known.
    models: { default: { max_output_tokens: 1024, backends: [{ url, api, model, api_key, price: "free" }] } },
    callers: { tester: { tools: ["*"], limits: { job_steps: 6, job_seconds: SECONDS } } },
    limits: { model_silence_seconds: SECONDS },
    ...settings,
  });
  await agentsUp(gateway);

  let { json: job } = await gateway.call("tester", "hermes_execute_task", request);
  const { job_id } = job;
  while (["pending", "running"].includes(job.status))
    ({ json: job } = await gateway.call("tester", "hermes_check", { job_id, wait_s: 30 }));

  const withContent = async ({ seq, tool }) => ({
    tool,
    ...(await gateway.api("GET", `/audit/entries/${seq}`)).body.content,
  });
  const calls = await Promise.all((await gateway.entries({ event: "tool.finished", job_id })).map(withContent));
  const steps = await gateway.entries({ event: "model.called", job_id });
  const tokens = steps.map(({ outcome, input_tokens, output_tokens, estimated }) =>
    [outcome, input_tokens, output_tokens, estimated].join(),
  );
  console.dir({ model, api, tokens, task: request.task, calls, job }, { depth: null });
  return {
    job,
    tools: calls.map(({ tool }) => tool),
    textOf: async (name) => (await gateway.call("tester", "hermes_file", { job_id, name })).json.text,
  };
}

/** With one tool, since a small model on a CPU takes minutes to read the descriptions of them all. */
const runInSandbox = async (tool, task, files) =>
  runLive(
    { agents: { hermes: await sandboxedHermes() } },
    { task, context: { files }, constraints: { tools_allowed: [tool] } },
  );

const numbersIn = (text) => text.replace(/(?<=\d)[, ](?=\d{3}\b)/g, "").match(/\d+/g);

const lookUp = (description, argument, run) =>
  readTool(run, {
    description,
    inputSchema: { type: "object", properties: { [argument]: { type: "string" } }, required: [argument] },
  });

/** Made up for this run, and too many to add up by reading them. */
function makeSales() {
  const amounts = Array.from({ length: 500 }, () => randomInt(100, 10_000));
  const text = `order,amount\n${amounts.map((amount, index) => `${index + 1},${amount}\n`).join("")}`;
  return { amounts, files: [{ name: "sales.csv", text }] };
}

test.for(APIS)(
  "a real model chooses the right tool through Hermes, and answers with its result (%s)",
  SLOW,
  async (api) => {
    // Made up for this run, so the answer cannot come from anywhere but the tool.
    const stock = String(randomInt(1000, 10_000));
    const shop = await startUpstream({
      opening_hours: lookUp("Gives the shop's opening hours on a day of the week.", "day", () => "9 to 5"),
      stock_level: lookUp(
        "Gives the number of units of a product that are in stock.",
        "product",
        () => `${stock} units`,
      ),
    });
    const { job } = await runLive(
      { agents: { hermes: await managedHermes({ lanes: 1, toolsets: [] }) }, servers: { shop: shop.entry } },
      { task: "How many units of the product 'lantern' are in stock? Use a tool, then answer with the number." },
      api,
    );

    expect(shop.calls.map(({ name }) => name)).toContain("stock_level");
    expect(job.status).toBe("completed");
    expect(job.result.replace(/[,. ]/g, "")).toContain(stock);
  },
);

test("a real model adds up a CSV that it is given, in the sandbox's terminal", SLOW, async () => {
  const { amounts, files } = makeSales();
  const task =
    "sales.csv has a header and two columns: order and amount. Use the terminal to add up the amounts, then answer with the total.";
  const { job, tools } = await runInSandbox("terminal", task, files);

  expect(tools).toContain("terminal");
  expect(job.status).toBe("completed");
  expect(numbersIn(job.result)).toContain(String(amounts.reduce((sum, amount) => sum + amount)));
});

test("a real model makes a file from a CSV in the terminal, and the caller gets that file", SLOW, async () => {
  const { amounts, files } = makeSales();
  const task =
    "sales.csv has a header and two columns: order and amount. Use the terminal to find the largest amount, and save that number in largest.txt.";
  const { job, textOf } = await runInSandbox("terminal", task, files);

  expect(job.status).toBe("completed");
  expect(job.files.map(({ name }) => name)).toContain("largest.txt");
  expect(numbersIn(await textOf("largest.txt"))).toContain(String(Math.max(...amounts)));
});

test("a real model writes a file with the file tool, and the caller gets that file", SLOW, async () => {
  const booking = String(randomInt(100_000, 1_000_000));
  const task = `Write a one-sentence note that confirms booking ${booking}, and save it as note.txt.`;
  const { job, textOf } = await runInSandbox("write_file", task, []);

  expect(job.status).toBe("completed");
  expect(job.files.map(({ name }) => name)).toEqual(["note.txt"]);
  expect(await textOf("note.txt")).toContain(booking);
});
