import { expect, test } from "vitest";
import { gate } from "../hermes/rig.ts";
import { startSandboxRig } from "../sandbox/rig.ts";
import { apiError, startBot } from "./bot-api.ts";

test("killed at each step of taking a message, the gateway makes one job of it, and tells how each ended", async () => {
  const bot = await startBot();
  const me = bot.person(111);
  const chat = bot.settings({ 111: { caller: "me" } });
  const { gateway, model } = await startSandboxRig({ chat });
  model.script = ({ task }) => `Answered ${/message-\d/.exec(task)}.`;
  const steps = [
    (method, { offset }) => method === "getUpdates" && offset !== undefined,
    (method) => method === "getFile",
    (method) => method === "sendChatAction",
    (method) => method === "sendMessage",
  ];

  for (const [number, isStep] of steps.entries()) {
    const killed = gate();
    bot.intercept = async (...call) => {
      if (!isStep(...call)) return;
      bot.intercept = undefined;
      await gateway.stop("SIGKILL");
      killed.open();
      throw apiError(502, "The request did not arrive");
    };
    me.say(undefined, { caption: `message-${number}`, document: bot.file("a,b") });
    await killed;
    await gateway.start();
    await expect
      .poll(() => me.messages.filter(({ quoted }) => quoted.length > 0), { timeout: 90_000 })
      .toHaveLength(number + 1);
    await bot.confirmed();
  }

  const jobs = (await gateway.api("GET", "/jobs")).body.items.reverse();
  expect(jobs.map(({ task }) => task)).toEqual(steps.map((_, number) => `message-${number}`));
  expect(me.messages.flatMap(({ quoted }) => quoted)).toEqual(
    jobs.map(({ state, task }) =>
      state === "completed" ? `Answered ${task}.` : expect.stringContaining("The gateway stopped"),
    ),
  );
}, 600_000);
