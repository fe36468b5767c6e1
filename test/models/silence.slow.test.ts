import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { startScriptedModel } from "../support/scripted-model.ts";
import { drain, jobGrant, openModels } from "./harness.ts";

// HTTP clients give up at 300 s by default, before the headers and between the bytes of a body alike.
const SILENCE_MS = 310_000;

async function* pausing() {
  yield "Before ";
  yield await setTimeout(SILENCE_MS, "and after.");
}

test("a backend that is silent for longer than 300 s, within its limit, succeeds", { timeout: 400_000 }, async () => {
  const model = await startScriptedModel(() => ({ text: pausing() }));
  const { ask } = await openModels({ models: model.models(), limits: { model_silence_seconds: 600 } });
  const [whole, streamed] = await Promise.all([ask(jobGrant()), ask(jobGrant(), { stream: true }).then(drain)]);
  expect([whole.body.choices[0].message.content, streamed.text]).toEqual(Array(2).fill("Before and after."));
});
