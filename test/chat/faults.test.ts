import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { CHAT_SERVICES } from "../../src/chat/index.ts";
import { afterRestore as doubtWrites } from "../../src/writes/upkeep.ts";
import { gate } from "../hermes/rig.ts";
import { fillDisk } from "../jobs/rig.ts";
import { npmPeer } from "../support/peers.ts";
import { cleanUp, freePort } from "../support/scratch.ts";
import { apiError } from "./bot-api.ts";
import { ANN, BOB, startChat } from "./rig.ts";

const callsOf = (bot, method, chat = undefined) =>
  bot.calls.filter((call) => call.method === method && (chat === undefined || call.params.chat_id === chat));
const healthOf = (chat) => chat.service.health()[0];

/** Fails each call of `method` while `isOn` says so. */
function breakMethod(bot, method, error, isOn = () => true) {
  bot.intercept = (called, params) => {
    if (called === method && isOn(params)) throw error;
  };
  return () => (bot.intercept = undefined);
}

describe("a restart", () => {
  test("runs a message once, though Telegram never heard that we had it, and runs those that came meanwhile", async () => {
    const chat = await startChat();
    const { bot, ann } = chat;
    const mend = breakMethod(bot, "getUpdates", apiError(502, "Bad Gateway"), ({ offset }) => offset !== undefined);
    ann.say("say one");
    await ann.hears("one");
    await chat.restart(() => {
      expect(bot.updates).toHaveLength(1);
      mend();
      ann.say("say two");
    });
    await ann.hears("two");
    expect([chat.tasks(), ann.texts()]).toEqual([
      ["say one", "say two"],
      ["one", "two"],
    ]);
  });

  test("does not lose a message that Telegram has let go of, whose job was not yet accepted", async () => {
    const chat = await startChat();
    const { bot, ann } = chat;
    const mend = breakMethod(bot, "getFile", apiError(502, "Bad Gateway"));
    ann.say(undefined, { document: bot.file("a,b"), caption: "say summed" });
    await bot.confirmed();
    await chat.restart(() => {
      expect(chat.tasks()).toEqual([]);
      mend();
    });
    await ann.hears("summed");
    expect(chat.tasks()).toEqual(["say summed"]);
  });

  test("goes on in the middle of a long answer, and lets a message on its way arrive", async () => {
    const chat = await startChat();
    const { bot, ann, agent } = chat;
    const held = gate();
    bot.intercept = (method, { text }) => (method === "sendMessage" && text.startsWith("b") ? held : undefined);
    const parts = ["a", "b", "c"].map((letter) => letter.repeat(4000));
    ann.say("long");
    (await agent.runOf("long")).answer(parts.join("\n"));
    await expect.poll(() => callsOf(bot, "sendMessage")).toHaveLength(2);
    const restarted = chat.restart(() => expect(ann.messages).toHaveLength(2));
    held.open();
    await restarted;
    await chat.caughtUp(ann);
    expect(ann.texts()).toEqual(parts);
  });

  test("does not send an answer again when the log's entry comes a second time", async () => {
    const chat = await startChat();
    chat.ann.say("say once");
    await chat.ann.hears("once");
    const rewind = ({ db }) =>
      db.updateTable("facts").set({ value: "-1" }).where("name", "=", "follower:telegram").execute();
    await chat.restart(() => chat.log.commit(rewind));
    await chat.caughtUp(chat.ann);
    expect(chat.ann.texts()).toEqual(["once"]);
  });
});

test("while nothing can be stored, Telegram keeps the message", async () => {
  const chat = await startChat();
  await chat.caughtUp(chat.ann);
  const mend = await fillDisk(chat);
  chat.ann.say("say kept");
  await expect.poll(() => healthOf(chat).detail).toMatch(/cannot be written/);
  expect(chat.bot.updates).toHaveLength(1);
  mend();
  await chat.ann.hears("kept");
});

test("messages are still heard when Telegram's update ids start anew, below the old ones", async () => {
  const chat = await startChat();
  const { bot, ann } = chat;
  const first = bot.nextUpdate;
  await chat.caughtUp(ann);
  await bot.confirmed();
  // A week of silence is many polls that bring nothing.
  const polls = callsOf(bot, "getUpdates").length;
  bot.endPoll();
  await expect.poll(() => callsOf(bot, "getUpdates").length).toBeGreaterThan(polls);
  bot.nextUpdate = first;
  ann.say("say after a week");
  await ann.hears("after a week");
  expect(callsOf(bot, "getUpdates")[polls].params.offset).toBeUndefined();
});

test("after a restore nothing that waited in the backup is run or sent, and requests get new buttons", async () => {
  const chat = await startChat();
  const { bot, ann, bob } = chat;
  await chat.call("bob", "mail_send", { to: "cy@example.com" });
  const old = await ann.hears("Approval needed");
  bot.intercept = (method) => {
    if (["getFile", "sendMessage"].includes(method)) throw apiError(502, "Bad Gateway");
  };
  bob.say("say unsent");
  await expect.poll(() => callsOf(bot, "sendMessage", BOB)).not.toEqual([]);
  bob.say(undefined, { document: bot.file("a,b"), caption: "say unrun" });
  await bot.confirmed();

  await chat.restart(async () => {
    await chat.log.commit(doubtWrites);
    await chat.log.commit(({ db }) => CHAT_SERVICES.telegram.afterRestore(db));
    bot.intercept = undefined;
  });
  await bob.hears("restored from a backup");
  await expect.poll(() => ann.messages).toHaveLength(2);
  expect(ann.messages[1].text).toMatch(/Warning: .*backup/);
  expect(await ann.tap(old, "Approve")).toMatch(/no longer good/);
  expect(await ann.tap(ann.messages[1], "Approve")).toBe("");
  expect([bob.messages.length, chat.tasks()]).toEqual([1, ["say unsent"]]);
});

describe("one user", () => {
  test("who is rate-limited waits as long as Telegram says, and holds up nobody else", async () => {
    const { bot, ann, bob } = await startChat();
    const limited = apiError(429, "Too Many Requests: retry after 3", { retry_after: 3 });
    breakMethod(
      bot,
      "sendMessage",
      limited,
      ({ chat_id }) => chat_id === ANN && callsOf(bot, "sendMessage", ANN).length === 1,
    );
    ann.say("say one");
    await expect.poll(() => callsOf(bot, "sendMessage", ANN)).toHaveLength(1);
    ann.say("say two");
    bob.say("say other");
    await bob.hears("other");
    expect(ann.texts()).toEqual([]);

    await ann.hears("two");
    const [refused, next] = callsOf(bot, "sendMessage", ANN);
    expect([ann.texts(), next.at - refused.at > 2990]).toEqual([["one", "two"], true]);
  });

  test("who has blocked the bot is left alone, holds up nobody else, and gets the answer on coming back", async () => {
    const chat = await startChat();
    const { bot, ann, bob, agent } = chat;
    ann.say("work");
    ann.hasBlocked = true;
    (await agent.runOf("work")).answer("Worked.");
    await expect.poll(() => chat.logged.join()).toContain("has blocked the bot");
    await chat.caughtUp(bob);
    expect([callsOf(bot, "sendMessage", ANN).length, healthOf(chat).state]).toEqual([1, "up"]);
    ann.say("/start");
    await ann.hears("Worked.");
  });

  test("who is removed, or moved to another owner, gets nothing more, and what they had sent is not run", async () => {
    const chat = await startChat();
    const { bot, ann, bob, agent, store } = chat;
    bot.intercept = (method) => {
      if (["getFile", "sendMessage"].includes(method)) throw apiError(502, "Bad Gateway");
    };
    for (const person of [ann, bob])
      for (const text of ["say queued", "/cost", `running ${person.id}`]) person.say(text);
    const runs = [await agent.runOf(`running ${ANN}`), await agent.runOf(`running ${BOB}`)];
    await chat.call("bob", "mail_send", { to: "cy@example.com" });
    ann.say(undefined, { document: bot.file("a,b"), caption: "say unrun" });
    await bot.confirmed();

    await chat.restart(async () => {
      await chat.setUsers({ [ANN]: { caller: "bob" } });
      bot.intercept = undefined;
    });
    for (const run of runs) run.answer("Late.");
    await chat.caughtUp(ann);
    await expect.poll(() => store.read.selectFrom("chat_outbox").selectAll().execute()).toEqual([]);
    expect([ann.texts(), bob.texts()]).toEqual([[], []]);
    expect(chat.tasks()).not.toContain("say unrun");
  });

  test.each([413, 502])("is told of a file that always meets a %i, and gets what follows it", async (status) => {
    const { bot, ann, agent, workspace } = await startChat();
    breakMethod(bot, "sendDocument", apiError(status, "Not taken"), ({ document }) => document.name === "a");
    ann.say("write");
    (await agent.runOf("write")).end({
      kind: "completed",
      output: "Written.",
      workspace: await workspace({ a: "1", b: "2" }),
    });
    await expect
      .poll(ann.texts)
      .toEqual(["Written.", expect.stringMatching(/^A file could not be sent. In the console/), "b"]);
  });
});

describe("the bot's health", () => {
  test("names a second poller, while answers still go out, and mends by itself", async () => {
    const chat = await startChat();
    const { bot, ann, agent } = chat;
    ann.say("work");
    const run = await agent.runOf("work");
    await bot.confirmed();
    const { token, api_url } = bot.settings().telegram;
    const rival = new AbortController();
    const request = { method: "POST", body: '{"timeout":30}', headers: { "content-type": "application/json" } };
    const rivalPoll = fetch(`${api_url}/bot${token}/getUpdates`, { ...request, signal: rival.signal });

    await expect.poll(() => healthOf(chat)).toMatchObject({ name: "telegram", state: "down" });
    expect(healthOf(chat).detail).toMatch(/Another program is fetching .* Two programs cannot share one bot/);
    run.answer("Worked.");
    await ann.hears("Worked.");
    expect((await rivalPoll).status).toBe(409);
    await chat.caughtUp(ann);
    expect(healthOf(chat).state).toBe("up");
  });

  test("names a revoked token, a reload brings the new one, and neither is ever logged", async () => {
    const chat = await startChat();
    const { bot, ann } = chat;
    const old = bot.token;
    breakMethod(bot, "getUpdates", apiError(502, `No route to /bot${old}/getUpdates`));
    await chat.restart();
    await expect.poll(() => healthOf(chat)?.detail).toMatch(/No route to \/bot\d+:\[redacted\]/);
    Object.assign(bot, { token: `${bot.id}:AAH${"9z".repeat(16)}`, intercept: undefined });
    ann.say("say with the new token");
    await expect.poll(() => healthOf(chat).detail).toMatch(/does not know the bot's token/);

    await chat.setUsers({ [ANN]: { caller: "ann" } });
    await ann.hears("with the new token");
    const written = JSON.stringify([chat.logged, await chat.entries()]);
    for (const token of [old, bot.token]) expect(written).not.toContain(token.split(":")[1]);
  });
});

test("one of two replicas polls, and the other takes over", async () => {
  const chat = await startChat();
  await chat.caughtUp(chat.ann);
  const second = await chat.startService();
  await chat.caughtUp(chat.ann);
  expect([callsOf(chat.bot, "getMe").length, second.health()]).toEqual([1, []]);

  await chat.service.stop();
  await chat.caughtUp(chat.ann);
  expect([chat.tasks().length, second.health()[0].state]).toEqual([3, "up"]);
  expect(chat.logged.join()).not.toContain("Another program");
});

test("telegram-test-api, a stand-in that others wrote, carries a message, a request and a tap", async () => {
  const TelegramServer = createRequire(import.meta.url)(await npmPeer("telegram-test-api", "4.2.1"));
  const server = new TelegramServer({ host: "127.0.0.1", port: await freePort() });
  await server.start();
  cleanUp(() => server.stop());
  const token = "666:independent-stand-in-1234567890";
  const bot = { settings: (users) => ({ telegram: { token, api_url: server.config.apiURL, users } }) };
  const { agent, call, mails } = await startChat({}, { telegram: server, bot, people: {} });
  const client = server.getClient(token, { userId: ANN, chatId: ANN });
  const sent = () => server.storage.botMessages.map(({ message }) => message);

  await client.sendMessage(client.makeMessage("mail"));
  const run = await agent.runOf("mail");
  const mailed = call(run.grant, "mail_send", { to: "cy@example.com" });
  await expect.poll(sent).toHaveLength(1);
  const [[approve]] = sent()[0].reply_markup.inline_keyboard;
  const message = { message_id: server.storage.botMessages[0].messageId };
  await client.sendCallback(client.makeCallbackQuery(approve.callback_data, { message }));
  run.answer((await mailed).text);

  await expect
    .poll(() => sent().map(({ text }) => text))
    .toEqual([expect.stringContaining("Approved by admin. Done."), "Mail 1"]);
  expect(mails).toHaveLength(1);
});
