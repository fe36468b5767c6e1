import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { expectOneRun, speaker, startXiaozhi } from "./xiaozhi.ts";

test("a client like xiaozhi gets a 60-second job's result from one run", { timeout: 900_000 }, async () => {
  const model = await startScriptedModel(() => setTimeout(60_000, "Three days in Chengdu."));
  const gateway = await startGateway({
    models: model.models(),
    agents: { hermes: await managedHermes() },
    callers: { advised: speaker(8), untuned: speaker(50) },
  });
  await agentsUp(gateway);

  const advised = await startXiaozhi(gateway, "advised", "Plan a trip.", 10);
  const untuned = await startXiaozhi(gateway, "untuned", "Plan another trip.", 25);

  await expectOneRun({ gateway, model }, "advised", "Plan a trip.", await advised.report);
  await expectOneRun({ gateway, model }, "untuned", "Plan another trip.", await untuned.report);
  expect([advised.timeouts(), untuned.timeouts()]).toEqual([0, 2]);
});
