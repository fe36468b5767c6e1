import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { inspectTelegram } from "../../src/chat/telegram/inspect.ts";
import { setUpTelegram } from "../../src/chat/telegram/set-up.ts";
import { loadSettings } from "../../src/setup/load-settings.ts";
import { settingsFrom } from "../support/context.ts";
import { propylon, startGateway } from "../support/gateway.ts";
import { freePort } from "../support/scratch.ts";
import { startUpstream } from "../support/upstream.ts";
import { startBot } from "./bot-api.ts";

/** Settings without Telegram, a bot, and a way to run the set-up with a person who gives these answers. */
async function beforeSetUp(settings = {}) {
  const bot = await startBot();
  const apiUrl = bot.settings().telegram.api_url;
  const gateway = await startGateway({ callers: { me: { tools: ["*"] }, kid: {} }, ...settings }, { start: false });
  const saved = () => readFileSync(gateway.file, "utf8");
  writeFileSync(gateway.file, `# Mine.\n${saved()}`);
  const told = [];
  function setUp(given = {}, { secret = bot.token, text = {}, yes = /^$/ } = {}) {
    const ask = {
      secret: async () => secret,
      text: async (question) => Object.entries(text).find(([about]) => question.includes(about))?.[1] ?? "",
      confirm: async (question) => yes.test(question),
    };
    const tell = (line) => told.push(line);
    return setUpTelegram(loadSettings(gateway.file, {}), { usualCaller: "me", apiUrl, ...given }, ask, tell);
  }
  const users = () => Object.fromEntries(loadSettings(gateway.file, {}).chat.telegram.users);
  return { bot, apiUrl, gateway, saved, setUp, told, users };
}

describe("connect telegram", () => {
  test("learns the user from the message with its code, and the gateway then greets them and takes their decision", async () => {
    const pages = await startUpstream({ publish: () => "Published." });
    const { bot, gateway, saved, setUp, told, users } = await beforeSetUp({ servers: { pages: pages.entry } });
    const [me, stranger] = [bot.person(111), bot.person(900)];
    me.say("Is anyone there?");
    const done = setUp({}, { text: { "time zone": "Europe/Lisbon" }, yes: /as the operator admin/ });
    const [, code] = await vi.waitUntil(() => /t\.me\/test_\d+_bot\?start=(\w+)/.exec(told.join("\n")), 30_000);
    stranger.say("/start");
    me.say(`/start ${code}`);
    await done;

    expect(told.join("\n")).toMatch(/Two programs cannot share one bot.*not end-to-end encrypted/s);
    expect(users()).toEqual({ 111: { caller: "me", operator: "admin", timezone: "Europe/Lisbon", shared: false } });
    expect(saved()).toMatch(/^# Mine\..*token: \$\{PROPYLON_TELEGRAM_TOKEN\}/s);
    expect(saved()).not.toContain(bot.token);
    expect(statSync(join(gateway.folder, ".env")).mode & 0o077).toBe(0);

    await gateway.start();
    await me.hears("Write what you want done");
    await gateway.call("me", "pages_publish");
    await me.tap(await me.hears("Approval needed"), "Approve");
    await me.hears("Approved by admin. Done.");
    expect([pages.calls.length, me.messages.length, stranger.messages]).toEqual([1, 2, []]);
    const [{ gained }] = await gateway.entries({ event: "config.loaded" });
    expect(gained).toEqual(
      expect.arrayContaining(["telegram user 111: caller me", "telegram user 111: operator admin"]),
    );

    // Only the gateway can see that its polls are refused.
    bot.webhook = "https://other.example/hook";
    bot.endPoll();
    await expect.poll(() => gateway.stderr).toContain("has a webhook");
    const { code: exit, stdout } = await gateway.cli(["check"]);
    expect(stdout).toMatch(/OK +telegram: User 111 can be reached, and is the caller me and the operator admin/);
    expect(stdout).toMatch(/FAIL telegram: .* has a webhook.*WARN gateway: The notifier telegram is down/s);
    expect(exit).toBe(1);
    expect(gateway.stderr + stdout + JSON.stringify(await gateway.entries())).not.toContain(bot.token.split(":")[1]);
  });

  test("with --yes asks nothing and makes nobody an operator; later runs change one user and poll nothing", async () => {
    const { bot, apiUrl, gateway, saved, setUp, users } = await beforeSetUp();
    const args = ["connect", "telegram", "--yes", "--user", "111", "--api-url", apiUrl, "--config", gateway.file];
    const first = await propylon(args, { env: { PROPYLON_TELEGRAM_TOKEN: bot.token, TZ: "America/Chicago" } });
    expect(first.stdout).toContain("User 111 is the caller me, decides no requests, and is in America/Chicago.");

    writeFileSync(gateway.file, saved().replace('"111":', "111:"));
    await setUp({ timezone: "Asia/Tokyo" }, { secret: "", text: { "The id": "222", "The caller": "kid" } });
    await setUp({ user: "111", operator: "admin" });
    expect(users()).toMatchObject({
      111: { caller: "me", operator: "admin", timezone: "America/Chicago" },
      222: { caller: "kid", timezone: "Asia/Tokyo" },
    });

    const before = saved();
    bot.token = `${bot.id}:AAH${"9z".repeat(16)}`;
    await setUp();
    expect([saved(), loadSettings(gateway.file, {}).chat.telegram.token]).toEqual([before, bot.token]);
    expect(bot.calls.map(({ method }) => method)).not.toContain("getUpdates");
  });

  test("moves a user to another caller without their old actor, and never says that it saved what it did not", async () => {
    const { setUp, users } = await beforeSetUp({ callers: { me: {}, guests: { actors: ["111"] } } });
    await setUp({ user: "111", as: "guests", actor: "111" });
    await setUp({ user: "111", as: "guests", timezone: "Asia/Tokyo" });
    expect(users()[111].actor).toBe("111");

    await expect(setUp({ as: "me", operator: "admin" })).rejects.toThrow(/with --user/);
    await setUp({ user: "111", as: "me", operator: "admin" });
    expect(users()).toEqual({ 111: { caller: "me", operator: "admin", timezone: "Asia/Tokyo", shared: false } });
  });

  test("names what it cannot use, and changes nothing; a webhook goes only with a yes", async () => {
    const { bot, saved, setUp, users } = await beforeSetUp();
    const before = saved();
    bot.webhook = "https://other.example/hook";
    for (const [given, answers, error] of [
      [{}, { secret: "" }, /Set PROPYLON_TELEGRAM_TOKEN/],
      [{}, { secret: "12/../x" }, /The token is not a bot's token/],
      [{}, { secret: `${bot.token}x` }, /does not know the bot's token/],
      [{ apiUrl: `http://127.0.0.1:${await freePort()}` }, {}, /Telegram cannot be reached/],
      [{ user: "@me" }, {}, /must be a Telegram user's id/],
      [{ timezone: "Lisbon" }, {}, /must be a time zone/],
      [{ operator: "root" }, { yes: /webhook/ }, /"root", which is not under `operators`/],
      [{}, {}, /has a webhook.*Two programs cannot share one bot/],
    ])
      await expect(setUp(given, answers)).rejects.toThrow(error);
    expect([saved(), bot.webhook]).toEqual([before, "https://other.example/hook"]);

    await setUp({ user: "111" }, { yes: /webhook/ });
    expect([Object.keys(users()), bot.webhook]).toEqual([["111"], ""]);
  });
});

test("check says who cannot be reached, and tells a wrong token from a service that is down", async () => {
  const bot = await startBot();
  bot.person(111).hasBlocked = true;
  const { telegram } = bot.settings({ 111: { caller: "me" }, 222: { caller: "kid", operator: "reader" } });
  const people = { callers: { me: {}, kid: {} }, operators: { reader: { role: "auditor" } } };
  const inspect = (more) => inspectTelegram(settingsFrom({ ...people, chat: { telegram: { ...telegram, ...more } } }));

  expect((await inspect()).map(({ level, text }) => `${level} ${text}`).join("\n")).toMatch(
    /^ok The bot is @test.*not end-to-end.*warn User 111 has not started.*warn User 222 has not.*no agent.*222 is an auditor/s,
  );
  expect(await inspect({ token: `${bot.token}x` })).toEqual([
    { level: "fail", text: expect.stringContaining("token") },
  ]);
  expect(await inspect({ api_url: `http://127.0.0.1:${await freePort()}` })).toMatchObject([{ unreachable: true }]);
});

describe("the settings", () => {
  const token = "7000000001:AAH0123456789abcdefghij";
  const load = (users, more = {}) =>
    settingsFrom({
      callers: { me: {}, family: { actors: ["ann", "bob"] } },
      chat: { telegram: { token, api_url: "http://127.0.0.1:9", users } },
      ...more,
    });

  test.each([
    [{ 1: { caller: "you" } }, 'users.1.caller names "you", which is not under `callers`'],
    [{ 1: { caller: "*" } }, 'users.1.caller names "*"'],
    [{ 1: { caller: "me", agent: "coder" } }, "not under `agents`"],
    [{ 1: { caller: "me", actor: "ann" } }, "callers.me has no `actors`"],
    [{ 1: { caller: "family" } }, "needs an `actor`"],
    [{ 1: { caller: "family", actor: "eve" } }, "is not among callers.family.actors"],
    [{ 1: { caller: "me", shared: true }, 2: { caller: "me" } }, "users.2 has the same caller and actor as user 1"],
    [{ 1: { caller: "me", timezone: "Mars/Olympus" } }, "must be a time zone"],
    [{ "@ann": { caller: "me" } }, "must be a Telegram user's id"],
  ])("refuse %j", (users, error) => expect(() => load(users)).toThrow(error));

  test("refuse a bot that Hermes uses too", () => {
    const agents = { hermes: { env: { TELEGRAM_BOT_TOKEN: token } } };
    expect(() => load({}, { agents })).toThrow("Two programs cannot share one bot");
  });
});
