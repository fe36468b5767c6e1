import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { propylon } from "../support/gateway.ts";
import { hermesProgram, processesIn, refusingProxy, withoutSandboxes } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

async function demo(args = [], more = {}) {
  const folder = scratchFolder();
  const env = { ...(await refusingProxy()).env, TMPDIR: folder, ...more };
  const played = await propylon(["demo", "--hermes", await hermesProgram(), ...args], { env });
  await expect.poll(() => processesIn(folder)).toEqual([]);
  expect(readdirSync(folder).filter((name) => name.startsWith("propylon-"))).toEqual([]);
  return played;
}

test("every claim of the demo holds, by script and with real Hermes, and it leaves nothing behind", {
  timeout: 600_000,
}, async () => {
  const { code, stdout, stderr } = await demo();

  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(
    /pending_approval.*upstream_5xx.*replayed.*approval_already_applied.*rolled back \(ACT-0002\).*claims hold/s,
  );
  expect(stdout).not.toMatch(/cap_[\w-]{20}/);
});

test("they hold on a host that can make no sandbox too", { timeout: 600_000 }, async () => {
  const { code, stdout, stderr } = await demo([], withoutSandboxes());

  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain("claims hold");
});

test("with a model that only says it did the work, the demo names the claim that fails and exits 1", {
  timeout: 600_000,
}, async () => {
  const model = await startScriptedModel(() => "I have rolled it back.");

  const { code, stdout, stderr } = await demo(["--model-url", model.url]);

  expect(code).toBe(1);
  expect(stdout).toContain("FAILED  Hermes asked before it wrote");
  expect(stderr).toContain("This claim does not hold");
  expect(model.requests[0].tools).toContain("apply_incident_plan");
});
