import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { startSandboxRig, terminal } from "../sandbox/rig.ts";
import { propylon, settableClock } from "../support/gateway.ts";
import { startUpstream } from "../support/upstream.ts";
import { startBot } from "./bot-api.ts";

const HOUR = 3_600_000;
const PATIENCE = 90_000;

/** A script that makes these calls, one a turn, under the names that Hermes has for them, and then says `answer`. */
const steps =
  (calls, answer) =>
  ({ results, tools }) => {
    const call = calls[results.length];
    return call ? { calls: [{ ...call, name: tools.find((name) => name.endsWith(call.name)) }] } : answer;
  };

test("a briefing is asked for in Telegram, approved with a tap, arrives at 8, and soon files its note unasked", async () => {
  const bot = await startBot();
  const me = bot.person(111);
  const journal = await startUpstream({ append: () => "Noted." });
  const clock = settableClock();
  // Tokyo is nine hours ahead of UTC all year.
  const midnight = new Date().setUTCHours(24 + 15, 0, 0, 0);
  const setTokyoTime = (hours) => clock.set(midnight + hours * HOUR - Date.now());
  setTokyoTime(1);
  const chat = bot.settings({ 111: { caller: "me", operator: "admin", timezone: "Asia/Tokyo" } });
  const { gateway, scripted } = await startSandboxRig({ chat, servers: { journal: journal.entry } }, clock.options);

  const morning = (day) =>
    steps(
      [
        terminal(`echo "# Day ${day}" > day-${day}.md`),
        { name: "journal_append", args: { book: "mornings", text: `Day ${day} was calm.` } },
      ],
      `Good morning, day ${day}.`,
    );
  const briefing = scripted(morning(1));
  const args = { name: "Morning briefing", cron: "0 8 * * *", task: briefing.name };
  const asking = scripted(steps([{ name: "schedule_create", args }], "It is set up."));
  me.say(`Every morning at 8 send me a briefing (${asking.name})`);

  const request = await me.hears("Approval needed: schedule_create", PATIENCE);
  expect(request.text).toMatch(/When: At 08:00.*\(Asia\/Tokyo\).*Results go to: its owner's Telegram chat/s);
  expect(request.buttons.map(({ text }) => text)).toEqual(["Approve", "Deny"]);
  await me.tap(request, "Approve");
  await me.hears("It is set up.", PATIENCE);
  expect(briefing.requests).toEqual([]);

  setTokyoTime(8);
  const write = await me.hears("Approval needed: journal_append", PATIENCE);
  expect(write.text).toMatch(/Started by: the schedule "Morning briefing".*book is "mornings"; text may be anything/s);
  await me.tap(write, "Approve for this schedule");
  const file = await me.hears("day-1.md", PATIENCE);
  expect(file.content.toString()).toBe("# Day 1\n");
  expect((await me.hears("Good morning, day 1.")).bold).toEqual(['Schedule "Morning briefing", $0.0006']);
  expect(briefing.requests[0].task).toMatch(/08:00, in the time zone Asia\/Tokyo/);

  const [{ id, cost_usd }] = (await gateway.api("GET", "/jobs")).body.items;
  const [receipt, key] = await Promise.all([gateway.cli(["audit", "receipt", id]), gateway.cli(["audit", "key"])]);
  const verified = await propylon(["audit", "verify", "-", "--key", key.stdout.trim()], { input: receipt.stdout });
  expect([cost_usd, verified.code, verified.stderr]).toEqual([0.0006, 0, ""]);
  expect(receipt.stdout).toContain(hash("sha256", file.content));

  briefing.script = morning(2);
  setTokyoTime(24 + 8);
  await me.hears("day-2.md", PATIENCE);
  expect(journal.calls.map(({ args }) => args.text)).toEqual(["Day 1 was calm.", "Day 2 was calm."]);
  expect(await gateway.entries({ event: "approval.requested" })).toHaveLength(2);
  expect(write.bold[1]).toBe("Approved for this schedule by admin. Done.");
  expect(me.messages).toHaveLength(7);
}, 300_000);
