// Money caps against a scripted backend that counts and bills with real tokenizers.
import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import { countTokens as cl100k } from "gpt-tokenizer/encoding/cl100k_base";
import { countTokens as o200k } from "gpt-tokenizer/encoding/o200k_base";
import { expect, test } from "vitest";
import { estimateTokens } from "../../src/models/estimate-tokens.ts";
import { callerGrant, jobGrant, openModels, user } from "../models/harness.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const noise = (seed, length) => createHash("shake256", { outputLength: length }).update(String(seed)).digest();
const lines = (count, lineOf) => Array.from({ length: count }, (_, index) => lineOf(noise(index, 16))).join("\n");
const TEXTS = {
  CSV: lines(
    200,
    (bytes) =>
      `2030-01-${10 + (bytes[0] % 18)},${bytes.readUInt16BE(1) / 100},north,${bytes[3]},${bytes.readUInt32BE(4)}`,
  ),
  UUIDs: lines(150, (bytes) => bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")),
  base64: noise(0, 4000).toString("base64"),
  emoji: lines(80, (bytes) => String.fromCodePoint(...[...bytes].map((byte) => 0x1f400 + byte))),
  "rare Han": lines(60, (bytes) => String.fromCodePoint(...[...bytes].map((byte) => 0x9700 + byte))),
  English:
    "The committee met on Tuesday to discuss the harbour, and agreed that repairs should begin before the winter storms. ".repeat(
      150,
    ),
};
const USD_A_TOKEN = 15 / 1e6;

/** Forty calls at once under a cap of $1. Returns what the backend would bill. */
async function billFor(text, count, grant) {
  let billed = 0;
  setMaxListeners(0, grant.signal);
  const input = count(text) + 7;
  const model = await startScriptedModel(() => {
    billed += (input + 2) * USD_A_TOKEN;
    return { text: "Done.", usage: { input, output: 2 } };
  });
  const { ask } = await openModels({
    models: model.models({ price: { input: 15, output: 15 } }),
    callers: { phone: { models: ["*"], limits: grant.job ? {} : { day_usd: 1 } } },
  });
  await Promise.all(Array.from({ length: 40 }, () => ask(grant, { messages: [user(text)], max_tokens: 5 })));
  return billed;
}

test.each(Object.keys(TEXTS))(
  "forty calls of %s at once stay within a twentieth of a cap, and use nine tenths of it",
  async (kind) => {
    for (const [count, grant] of [
      [cl100k, callerGrant()],
      [o200k, jobGrant()],
    ]) {
      const billed = await billFor(TEXTS[kind], count, grant);
      expect(billed).toBeLessThanOrEqual(1.05);
      expect(billed).toBeGreaterThanOrEqual(0.9);
    }
  },
);

test.each(["CSV", "UUIDs", "base64", "emoji", "English"])(
  "one call of %s is not estimated short, so it cannot pass a cap alone",
  (kind) => {
    const text = TEXTS[kind];
    const ratio = estimateTokens(text) / Math.max(cl100k(text), o200k(text));
    expect(ratio).toBeGreaterThan(0.96);
    expect(ratio).toBeLessThan(1.3);
  },
);

test.each([
  { input: 0, output: 1 },
  { input: 5000, output: 0 },
])("a backend that reports %j for a long exchange is charged by estimate", async (usage) => {
  const model = await startScriptedModel(() => ({ text: TEXTS.English, usage }));
  const { ask, called } = await openModels({ models: model.models() });

  await ask(callerGrant(), { messages: [user(TEXTS.English)] });

  const [entry] = await called();
  expect(entry.estimated).toBe(true);
  for (const tokens of [entry.input_tokens, entry.output_tokens])
    expect(tokens).toBeGreaterThanOrEqual(o200k(TEXTS.English));
});
