import { expect, test } from "vitest";
import { follow } from "../../src/audit/follow.ts";
import { warnOwners } from "../../src/budget/warn-owners.ts";
import { noticesFollower } from "../../src/chat/matrix/notices.ts";
import { waitingNotices } from "../../src/chat/matrix/outbox.ts";
import { systemClock } from "../../src/lib/async/clock.ts";
import { createWebhook } from "../../src/notify/webhook.ts";
import { callerGrant, openModels } from "../models/harness.ts";
import { startReceiver } from "../schedules/rig.ts";
import { settingsFrom } from "../support/context.ts";
import { cleanUp } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

test("an owner is warned at 80% of each daily limit, once a day, by the webhook and in Matrix", async () => {
  // Each call costs ten cents, and takes 1,010 tokens.
  const model = await startScriptedModel(() => ({ text: "Spent.", usage: { input: 10, output: 1000 } }));
  const receiver = await startReceiver();
  let ahead = Date.UTC(2030, 0, 1, 12) - Date.now();
  const matrix = {
    homeserver: "https://matrix.invalid",
    user: "@p:matrix.invalid",
    password: "unused",
    room: "!r:matrix.invalid",
  };
  const parts = await openModels(
    {
      models: model.models({ price: { input: 0, output: 100 } }),
      callers: {
        phone: { models: ["*"], actors: ["*"], limits: { day_usd: 1, actor_day_usd: 0.5 } },
        laptop: { models: ["*"], limits: { day_tokens: 1200 } },
      },
      notify: { webhook: { url: receiver.url, secret: "a-webhook-secret" }, matrix },
    },
    { clock: { ...systemClock, now: () => Date.now() + ahead } },
  );
  for (const service of [
    warnOwners(parts),
    warnOwners(parts),
    createWebhook(parts),
    follow(parts, noticesFollower(parts)),
  ]) {
    await service.start();
    cleanUp(() => service.stop());
  }
  async function spend(who, times) {
    for (let call = 0; call < times; call++) await parts.ask(callerGrant(who), { max_tokens: 1000 });
  }
  const warned = () => receiver.taken.map(({ limit, caller, actor = "" }) => `${limit} ${caller} ${actor}`.trim());

  await spend({ actor: "ann" }, 3);
  await spend({ actor: "bo" }, 4);
  await expect.poll(warned).toEqual(["actor_day_usd phone bo"]);
  await spend({ actor: "bo" }, 1);
  await spend({ caller: "laptop" }, 1);
  await expect.poll(warned).toEqual(["actor_day_usd phone bo", "day_usd phone bo", "day_tokens laptop"]);

  await expect
    .poll(async () => (await waitingNotices(parts.store.read)).map(({ notice }) => notice.text.split(". ")[0]))
    .toEqual([
      "80% of today's limit is used: $0.40 of $0.50, by phone for bo (actor_day_usd)",
      "80% of today's limit is used: $0.80 of $1.00, by phone (day_usd)",
      "84% of today's limit is used: 1,010 tokens of 1,200 tokens, by laptop (day_tokens)",
    ]);
  expect(receiver.taken[0].link).toMatch(/#\/spend$/);
  ahead += 86_400_000;
  await spend({ caller: "laptop" }, 1);
  await expect.poll(() => warned().slice(3)).toEqual(["day_tokens laptop"]);
});

test("an owner who raises the limit after a warning is warned of the new one", async () => {
  const model = await startScriptedModel(() => ({ text: "Spent.", usage: { input: 0, output: 1000 } }));
  const withLimit = (day_tokens) => ({
    models: model.models(),
    callers: { phone: { models: ["*"], limits: { day_tokens } } },
  });
  const parts = await openModels(withLimit(1200));
  const warnings = warnOwners(parts);
  await warnings.start();
  cleanUp(() => warnings.stop());
  const warned = async () => (await parts.entries()).filter(({ event }) => event === "budget.warned");
  await parts.ask(callerGrant(), { max_tokens: 1000 });
  await expect.poll(warned).toHaveLength(1);

  parts.settings.replace(settingsFrom(withLimit(2400), parts.folder));
  await parts.ask(callerGrant(), { max_tokens: 1000 });

  await expect.poll(warned).toHaveLength(2);
});
