// The real agents that take seconds to start, with a scripted model.
import { setTimeout } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { callsInTurn } from "../support/scripted-model.ts";
import { keepsThePromises } from "./promises.ts";
import { AGENTS, startAgentsRig } from "./rig.ts";

/** Past the longest that any of them waits by default: five minutes for a tool or a model, and six for a run that is silent. */
const HOLD_MS = 390_000;
const SLOW = { timeout: 600_000 };

let rig;
let heldAt;
const held = new Map();

beforeAll(async () => {
  rig = await startAgentsRig(Object.keys(AGENTS), {
    callers: { patient: { tools: ["*"] } },
    rules: [{ callers: ["patient"], tools: ["terminal"], then: "approve" }],
  });
  // They wait while the other tests run.
  const calls = Object.entries(AGENTS).map(([agent, { tool }]) => [agent, agent, tool("desk_post", { text: agent })]);
  for (const [name, agent, call] of [
    ...calls,
    ["own tool", "openclaw", AGENTS.openclaw.shell("echo posted own tool")],
  ]) {
    const job = rig.start(callsInTurn(call), { agent, caller: "patient" });
    const id = await job.id();
    held.set(name, { job, request: await rig.pending(({ job_id }) => job_id === id) });
  }
  heldAt = performance.now();
});

for (const agent of ["codex", "opencode", "hermes", "openclaw"]) keepsThePromises(agent, () => rig, { seconds: 45 });

test.each([...Object.keys(AGENTS), "own tool"])(
  "%s: an approval outlasts the agent's own time limits",
  SLOW,
  async (name) => {
    const { job, request } = held.get(name);
    // The passing of time is what is tested.
    await setTimeout(Math.max(0, heldAt + HOLD_MS - performance.now()));
    expect(job.requests).toHaveLength(1);
    await rig.decide("approve", request);

    expect(await job.ended).toMatchObject({ status: "completed", result: expect.stringContaining(`posted ${name}`) });
    expect(rig.desk.callsOf("post").filter(({ args }) => args.text === name)).toHaveLength(name in AGENTS ? 1 : 0);
  },
);
