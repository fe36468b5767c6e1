import { expect, test } from "vitest";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { startCapped } from "./rig.ts";

test("past open_jobs a job is refused, and those that wait take no memory however large they are", async () => {
  const model = await startScriptedModel(() => ({ end: "hang" }));
  const agents = { hermes: await managedHermes({ lanes: 1 }) };
  const gateway = await startCapped({ models: model.models(), agents }, 96);
  await agentsUp(gateway);
  const start = async (as, prompt) => (await gateway.call(as, "hermes_ask", { prompt, async_mode: true })).json;

  await start("calm", "Keep the only lane.");
  await expect.poll(() => model.requests.some(({ task }) => task === "Keep the only lane.")).toBe(true);
  for (let number = 0; number < 100; number++)
    expect((await start("rude", `${number}`.padEnd(800_000, "x"))).status).toBe("pending");

  expect(await start("rude", "One more.")).toMatchObject({
    status: "limit_reached",
    next_step: expect.stringContaining("limits.open_jobs"),
  });
  expect((await start("calm", "Another.")).status).toBe("pending");
  expect((await gateway.call("rude", "hermes_reset")).json.cleared).toBe(100);
});
