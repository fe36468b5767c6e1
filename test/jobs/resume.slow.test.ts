import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startSandboxRig } from "../sandbox/rig.ts";
import { scratchFolder } from "../support/scratch.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";

test("killed at every step, with a scripted model that rewords its calls, no write goes twice", {
  timeout: 1_800_000,
}, async () => {
  const order = join(scratchFolder(), "kill-at");
  const far = await startUpstream({ allowed: () => "Done.", asked: () => "Done." });
  const rig = await startSandboxRig(
    {
      servers: { far: far.entry },
      rules: [{ tools: ["far_allowed"], then: "allow" }],
      callers: { me: { tools: ["*"], limits: { wait_seconds: 0.2 } } },
    },
    { env: { KILL_AT: order }, nodeArgs: ["--import", new URL("./kill-at-step.mjs", import.meta.url).href] },
  );
  const { gateway } = rig;
  let wording = 0;
  const outcomes = { kills: 0, resumed: 0, held: 0, inDoubt: 0 };

  /** The person says yes to whatever they are not warned of, so that only the gateway stands in the way of a repeat. */
  async function decide() {
    for (const { id } of (await gateway.api("GET", "/approvals?state=pending")).body.items) {
      const { warnings } = (await gateway.api("GET", `/approvals/${id}`)).body;
      const isWarned = warnings.some(({ code }) => code === "may_repeat");
      outcomes.held += isWarned;
      await rig.decide(isWarned ? "deny" : "approve", { id });
    }
  }

  for (let step = 1; !existsSync(order); step++) {
    // It heeds nothing that it is told, and never uses the same words twice.
    const write = (name) => ({ name, args: { step, text: `wording ${++wording}` } });
    const task = rig.scripted((request) => callsInTurn(write("far_allowed"), write("far_asked"))(request));
    const restarted = once(gateway.process, "exit").then(() => existsSync(order) || gateway.start());
    writeFileSync(order, String(step));

    // The client repeats its request until it has an id, and again whenever it hears of an interruption.
    let job = {};
    while (job.status !== "completed") {
      try {
        const isOpen = job.status === "pending" || job.status === "running";
        const asked = isOpen ? ["hermes_check", { job_id: job.job_id }] : ["hermes_execute_task", { task: task.name }];
        job = (await gateway.call("me", ...asked)).json;
        expect(job.reason ?? "interrupted", `step ${step}`).toBe("interrupted");
        await decide();
        await sleep(100);
      } catch (error) {
        if (!(error instanceof TypeError) || existsSync(order)) throw error;
        await restarted;
      }
    }
    if (!existsSync(order)) await restarted.then(() => outcomes.kills++);
    outcomes.resumed += job.resumes !== undefined;

    const dispatched = await gateway.entries({ event: "tool.dispatched" });
    const unknown = await gateway.entries({ event: "write.unknown" });
    const received = far.calls.filter(({ args }) => args.step === step).map(({ name }) => name);
    expect(new Set(received).size, `step ${step}: ${received}`).toBe(received.length);
    // What did not arrive is reported as unknown, and never as done.
    expect(received.length, `step ${step}`).toBeGreaterThanOrEqual(2 - (unknown.length - outcomes.inDoubt));
    expect(dispatched.length).toBeGreaterThanOrEqual(far.calls.length);
    outcomes.inDoubt = unknown.length;
  }

  console.log(outcomes);
  expect(outcomes.kills).toBeGreaterThan(15);
  expect(Math.min(outcomes.resumed, outcomes.held, outcomes.inDoubt)).toBeGreaterThan(0);
});
