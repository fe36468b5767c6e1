import { expect, test } from "vitest";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { describeJobs, describeVariations, shareRig } from "./jobs.ts";

const state = shareRig(() => managedHermes({ lanes: 2 }));
describeJobs(state);
describeVariations(state);

test("Hermes gives a model the guidance of its family, from its next start", async () => {
  const { rig } = state;
  const promptOf = async () => (await rig.run(() => "Done.")).requests[0].body.messages[0].content;
  expect(await promptOf()).not.toContain("Tool-use enforcement");
  rig.gateway.write({ ...rig.settings, models: rig.model.models({ model: "gpt-5.6-terra" }) });
  await rig.gateway.restart();
  await agentsUp(rig.gateway);
  expect(await promptOf()).toMatch(/Tool-use enforcement.*Execution discipline/s);
});
