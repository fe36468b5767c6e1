// What a sandbox costs: the wait for a job's first model call, jobs a minute, memory, and the proxy's rate.
// The model is scripted, in this process, and takes no time.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { applyEdits } from "../../dist/agents/hermes/config/apply-edits.js";
import { quietEdits } from "../../dist/agents/hermes/config/managed-home.js";
import { writeHome } from "../../dist/agents/hermes/config/write-home.js";
import { installHermes } from "../../dist/agents/hermes/install.js";
import { SANDBOX_TOOLSETS } from "../../dist/agents/hermes/settings.js";
import { createScriptedModel } from "../../dist/demo/scripted-model.js";
import { inTurn, median } from "../rig/load.mjs";
import { atRest, familyMiB, freePort, OFFLINE, program, scratchFolder, serve } from "../rig/processes.mjs";
import { modelsAt, startPropylon } from "../rig/propylon.mjs";
import { atLeast, atMost, figure, printTable } from "../rig/report.mjs";

const run = promisify(execFile);
const AT_ONCE = 3;
const STREAM_JOBS = 24;
const DOWNLOAD_BYTES = 100_000_000;

/** Each task has a script of its own, under its name. */
const scripts = new Map();

function taskFor(script) {
  const task = `task-${scripts.size}`;
  scripts.set(task, script);
  return task;
}

async function startWay(name, agent, modelUrl, hosts) {
  const { call, pid } = await startPropylon({
    caller: { tools: ["*"], hosts, limits: { wait_seconds: 600, job_usd: 100 } },
    settings: { models: modelsAt(modelUrl), agents: { hermes: agent } },
  });
  async function ask(task) {
    const job = await call("hermes_execute_task", { task });
    if (job?.status !== "completed") throw new Error(`A job ${name} did not complete: ${JSON.stringify(job)}`);
  }
  return { name, pid, ask, waits: [] };
}

/** A new process for each task, with no gateway, and with the toolsets that a sandbox has. */
function coldHermes(command, modelUrl) {
  const [home, toolsets] = [scratchFolder(), Object.keys(SANDBOX_TOOLSETS)];
  const model = {
    provider: "custom",
    base_url: modelUrl,
    default: "scripted",
    api_key: "none",
    context_length: 128_000,
  };
  const config = { model: { ...model, ollama_num_ctx: 0 }, platform_toolsets: { cli: toolsets } };
  writeHome(home, {
    "config.yaml": applyEdits(JSON.stringify(config), "config.yaml", () => quietEdits({ toolsets: [] })).text,
  });
  const options = { cwd: home, env: { ...OFFLINE, PATH: process.env.PATH, HOME: home, HERMES_HOME: home } };
  return { name: "a cold `hermes -z`", ask: (task) => run(command, ["-z", task], options), waits: [] };
}

async function firstCallAfter({ ask }) {
  let calledAt;
  const task = taskFor(() => {
    calledAt ??= performance.now();
    return "Done.";
  });
  const began = performance.now();
  await ask(task);
  return calledAt - began;
}

async function jobsAMinute({ ask }) {
  const began = performance.now();
  const oneByOne = async () => {
    for (let done = 0; done < STREAM_JOBS / AT_ONCE; done++) await ask(taskFor(() => "Done."));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, oneByOne));
  return (STREAM_JOBS * 60_000) / (performance.now() - began);
}

/** Of the gateway and all that it has started: at rest, and what each job adds while it waits for its model. */
async function memoryOf(way) {
  const total = () => familyMiB(way.pid);
  await atRest([way.pid]);
  const rest = total();
  const answers = [];
  const jobs = Array.from({ length: AT_ONCE }, () =>
    way.ask(taskFor(() => new Promise((answer) => answers.push(answer)))),
  );
  while (answers.length < AT_ONCE) await setTimeout(100);
  await atRest([way.pid]);
  const perJob = (total() - rest) / AT_ONCE;
  for (const answer of answers) answer("Done.");
  await Promise.all(jobs);
  return { rest, perJob };
}

/** In one job, whose model downloads the file directly before each pair of commands. */
async function downloadRates(way, url, rounds) {
  const curl = [
    "--silent",
    "--fail",
    "--output",
    "/dev/null",
    "--write-out",
    "%{size_download},%{speed_download}",
    url,
  ];
  const rateIn = (printed) => {
    const [bytes, rate] = printed.split(",").map(Number);
    if (bytes !== DOWNLOAD_BYTES) throw new Error(`A download gave ${printed}.`);
    return rate / 1e6;
  };
  const rates = { direct: [], tunnel: [], plain: [] };
  await way.ask(
    taskFor(async ({ results }) => {
      if (results.length === 0) await atRest([way.pid]);
      else rates[results.length % 2 ? "tunnel" : "plain"].push(rateIn(JSON.parse(results.at(-1)).output));
      if (results.length === 2 * rounds) return "Done.";
      const isTunnel = results.length % 2 === 0;
      if (isTunnel) rates.direct.push(rateIn((await run("curl", ["--noproxy", "*", ...curl])).stdout));
      const command = `curl ${isTunnel ? "--proxytunnel" : ""} ${curl.join(" ")} # ${results.length}`;
      return { calls: [{ name: "terminal", args: { command } }] };
    }),
  );
  return Object.fromEntries(Object.entries(rates).map(([name, all]) => [name, median(all)]));
}

export async function measure({ rounds }) {
  const command = await installHermes(["mcp"], { onProgress: console.error });
  const model = createScriptedModel((asked) => scripts.get(/task-\d+/.exec(asked.task)?.[0])?.(asked) ?? "Done.");
  await once(model.listen(0, "127.0.0.1").unref(), "listening");
  const [modelUrl, port] = [`http://127.0.0.1:${model.address().port}/v1`, await freePort()];
  const { origin: fileUrl } = await serve([process.execPath, program("download.mjs"), port], { port });
  const sandboxed = await startWay("in a sandbox", { command }, modelUrl, [`127.0.0.1:${port}`]);
  const onLane = await startWay("on a lane", { command, sandbox: false }, modelUrl, []);
  const [gateways, cold] = [[sandboxed, onLane], coldHermes(command, modelUrl)];

  // The first round is not counted.
  for (let round = 0; round <= rounds; round++) {
    for (const way of inTurn([cold, ...gateways], round)) {
      await atRest(gateways.map(({ pid }) => pid));
      const wait = await firstCallAfter(way);
      if (round > 0) way.waits.push(wait);
    }
  }
  for (const way of gateways) {
    way.memory = await memoryOf(way);
    await atRest(gateways.map(({ pid }) => pid));
    way.rate = await jobsAMinute(way);
  }
  const rates = await downloadRates(sandboxed, fileUrl, rounds);

  printTable("A job's start", [
    ["", "To its first model call, ms", "Jobs a minute", "MiB at rest", "MiB for each job"],
    [cold.name, figure(median(cold.waits)), "", "", ""],
    ...gateways.map(({ name, waits, rate, memory }) => [
      name,
      ...[median(waits), rate, memory.rest, memory.perJob].map((one) => figure(one)),
    ]),
  ]);
  printTable("A download of 100 MB", [
    ["", "MB/s"],
    ["direct", figure(rates.direct)],
    ["from a sandbox, through a tunnel", figure(rates.tunnel)],
    ["from a sandbox, as plain HTTP", figure(rates.plain)],
  ]);
  return [
    atMost(
      0.2,
      "A sandboxed job's wait for its first model call, to a cold `hermes -z`'s",
      median(sandboxed.waits) / median(cold.waits),
    ),
    atLeast(0.5, "Download rate through a tunnel, to a direct one", rates.tunnel / rates.direct),
    atLeast(0.5, "Download rate as plain HTTP through the proxy, to a direct one", rates.plain / rates.direct),
  ];
}
