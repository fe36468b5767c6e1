import { beforeAll, expect, test } from "vitest";
import { callsInTurn } from "../support/scripted-model.ts";
import { AGENTS, startAgentsRig } from "./rig.ts";

const AS_ANA = { headers: { "x-agentkeys-actor": "ana" } };

let rig;

beforeAll(async () => {
  const vendor = { tools: ["*"], actors: ["*"], memory: ["travel"], limits: { day_usd: 0.5, wait_seconds: 100 } };
  rig = await startAgentsRig(["openclaw", "mine"], {
    callers: { vendor },
    rules: [{ tools: ["terminal"], when: 'args.command.contains("rm ")', then: "deny" }],
  });
});

test("OpenClaw and another agent read one actor's memory, and one day_usd bounds both", async () => {
  const { gateway, scripted } = rig;
  const { shell } = AGENTS.openclaw;
  const recall = { name: "agentkeys_memory_get", args: { namespace: "travel" } };
  const context = { actor_omni: "ana", memory_namespaces: ["travel"] };
  const run = async (tool, { name }) => (await gateway.call("vendor", tool, { task: name, context }, AS_ANA)).json;
  // Each answer costs $0.30.
  const dearly = (...calls) => {
    const script = callsInTurn(...calls);
    return scripted((request) => {
      const turn = script(request);
      return turn.calls ? turn : { text: turn, usage: { input: 300_000, output: 10 } };
    });
  };
  await gateway.call("vendor", "agentkeys.memory.put", { namespace: "travel", content: "Aisle seat." }, AS_ANA);

  const task = dearly(shell("echo kept > a.txt"), shell("rm a.txt"), recall);
  const first = await run("openclaw.execute_task", task);
  const again = dearly(recall);
  const second = await run("mine_execute_task", again);

  expect(first).toMatchObject({ status: "completed", steps_taken: 4, files: [{ name: "a.txt" }] });
  expect(first.result).toContain("Aisle seat.");
  expect(task.requests.at(-1).results[1]).toContain("A rule denies this call.");
  const ofTerminal = await gateway.entries({ job_id: first.job_id, tool: "terminal" });
  expect(ofTerminal.map(({ event }) => event)).toEqual(["tool.called", "tool.finished", "tool.refused"]);
  expect(again.requests.at(-1).results[0]).toContain("Aisle seat.");
  expect(second).toMatchObject({ status: "failed", reason: "cost_limit", result: expect.stringContaining("day_usd") });
});
