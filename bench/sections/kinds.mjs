// What each kind of agent costs: a job's wait for its first model call, and memory. The agents are those of docs/agents.md.
// The model never answers, so that every job is measured at the same point, and is then cancelled.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { installHermes } from "../../dist/agents/hermes/install.js";
import { findNode } from "../../dist/agents/openclaw/find-node.js";
import { installOpenClaw } from "../../dist/agents/openclaw/install.js";
import { cacheFolder } from "../../dist/agents/shared/install.js";
import { ENTRIES, installAgents, PYTHON_AGENT } from "../../test/agents/documented.mjs";
import { median } from "../rig/load.mjs";
import { atRest, familyMiB, familyOf, stopAll } from "../rig/processes.mjs";
import { modelsAt, startPropylon } from "../rig/propylon.mjs";
import { figure, printTable } from "../rig/report.mjs";

const ASKED_MS = 300_000;
const TITLES = {
  hermes: "`hermes`",
  openclaw: "`openclaw`",
  opencode: "`acp`: OpenCode",
  codex: "`acp`: Codex",
  mine: "`command`: the Python agent",
};

async function measureOne(name, entry, { model, env, rounds }) {
  const models = modelsAt(`http://127.0.0.1:${model.address().port}/v1`);
  if (name === "codex") models.default.backends[0].api = "responses";
  const { pid, call } = await startPropylon({
    caller: { tools: ["*"], limits: { wait_seconds: 0, job_usd: 100 } },
    settings: { models, agents: { [name]: entry } },
    beforeStart: (file) => writeFileSync(join(dirname(file), "agent.py"), PYTHON_AGENT),
    env,
  });
  const all = [];
  // The first round is not counted.
  for (let round = 0; round <= rounds; round++) {
    await atRest([pid]);
    // The gateway's one child is the spare, which the job takes.
    const [, sandbox] = familyOf(pid);
    const asSpare = familyMiB(sandbox);
    const began = performance.now();
    const asked = once(model, "request", { signal: AbortSignal.timeout(ASKED_MS) }).then(() => performance.now());
    const { job_id } = await call(`${name}_execute_task`, { task: `Round ${round}.` });
    const wait = (await asked) - began;
    await atRest([pid]);
    all.push([wait, asSpare, familyMiB(sandbox)]);
    await call(`${name}_cancel`, { job_id });
  }
  await stopAll();
  return [TITLES[name], ...[0, 1, 2].map((column) => figure(median(all.slice(1).map((one) => one[column]))))];
}

export async function measure({ rounds }) {
  const progress = { onProgress: console.error };
  const node = await findNode(undefined);
  await installOpenClaw(node, progress);
  const entries = { hermes: { command: await installHermes(["mcp"], progress) }, ...ENTRIES };
  const PATH = [...(await installAgents(Object.keys(TITLES))), dirname(node.program), process.env.PATH].join(delimiter);
  const env = { PATH, XDG_CACHE_HOME: dirname(cacheFolder()) };
  const model = createServer();
  await once(model.listen(0, "127.0.0.1").unref(), "listening");

  const rows = [];
  for (const name of Object.keys(TITLES)) rows.push(await measureOne(name, entries[name], { model, env, rounds }));
  printTable("Each kind of agent", [["", "To its first model call, ms", "MiB as a spare", "MiB in a job"], ...rows]);
  return [];
}
