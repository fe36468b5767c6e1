import { expect, test } from "vitest";
import { systemClock } from "../../src/lib/async/clock.ts";
import { createSchedules } from "../../src/schedules/create-schedules.ts";
import { scheduleTools } from "../../src/schedules/tools.ts";
import { startChat } from "../chat/rig.ts";
import { cleanUp } from "../support/scratch.ts";

test("a briefing is asked for and approved in Telegram, comes at 8 local time, and has its write allowed for good", async () => {
  let ahead = 0;
  const chat = await startChat({}, { clock: { ...systemClock, now: () => Date.now() + ahead } });
  const { ann, agent, mails } = chat;
  const schedules = createSchedules(chat);
  chat.sources.push(scheduleTools(chat));
  await schedules.start();
  cleanUp(() => schedules.stop());
  const tap = (post, label) => ann.tap(post, { data: post.buttons.find(({ text }) => text === label).callback_data });
  async function nextMorning() {
    const runs = agent.runs.length;
    ahead = (await schedules.find("Briefing")).nextAt - Date.now();
    await expect.poll(() => agent.runs).toHaveLength(runs + 1);
    expect(agent.runs.at(-1).time).toContain("08:00, in the time zone Asia/Tokyo");
    return agent.runs.at(-1);
  }

  ann.say("Every morning at 8 send me a briefing");
  const asking = await agent.runOf("Every morning at 8 send me a briefing");
  const made = chat.call(asking.grant, "schedule_create", { name: "Briefing", cron: "0 8 * * *", task: "Brief me" });
  const request = await ann.hears("Approval needed: schedule_create");
  expect(request.text).toMatch(/When: At 08:00, every day \(Asia\/Tokyo\).*Results go to: its owner's Telegram chat/s);
  expect(request.buttons.map(({ text }) => text)).toEqual(["Approve", "Deny"]);
  await tap(request, "Approve");
  await made;
  asking.answer("Scheduled.");
  await ann.hears("Scheduled.");

  const first = await nextMorning();
  const sending = chat.call(first.grant, "mail_send", { to: "ann@example.com", body: "Calm." });
  await tap(await ann.hears("Approval needed: mail_send"), "Approve for this schedule");
  await sending;
  first.end({ kind: "completed", output: "Calm today.", workspace: await chat.workspace({ "briefing.md": "# Calm" }) });
  await ann.hears("Calm today.");
  await ann.hears("briefing.md");

  await chat.call((await nextMorning()).grant, "mail_send", { to: "ann@example.com", body: "Storms." });
  expect(mails.map(({ body }) => body)).toEqual(["Calm.", "Storms."]);
});
