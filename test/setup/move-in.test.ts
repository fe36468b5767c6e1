import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Cron } from "croner";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { readSetup } from "../../src/agents/hermes/users-setup/read-setup.ts";
import { SettingsDraft } from "../../src/setup/draft.ts";
import { startMove } from "../../src/setup/move-in/move.ts";
import { takeTheRest } from "../../src/setup/move-in/take-the-rest.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { newUser } from "./new-user.ts";
import { BOT_TOKEN, hashOfTree, homeOf } from "./own-hermes.ts";

const KEY = "sk-or-v1-0123456789abcdef0123456789";
const skill = (name) => `---\nname: ${name}\ndescription: Does it.\n---\nDo it.\n`;
const job = (name, fields = {}) => ({
  name,
  prompt: "Do it.",
  schedule: { kind: "cron", expr: "0 8 * * *" },
  ...fields,
});
const from = (chat_id) => ({ deliver: "origin", origin: { platform: "telegram", chat_id } });

const CONFIG = { model: { provider: "openrouter", default: "openai/gpt-4o" }, timezone: "Europe/Lisbon" };
const USUAL = {
  "config.yaml": stringify(CONFIG),
  ".env": `OPENROUTER_API_KEY=${KEY}\nTELEGRAM_BOT_TOKEN=${BOT_TOKEN}\nTELEGRAM_ALLOWED_USERS=11,22\n`,
  "SOUL.md": "Be brief.\n",
  "memories/USER.md": "Likes tea.\n§\nLives in Porto.",
  "skills/food/brew/SKILL.md": skill("brew"),
  "cron/jobs.json": JSON.stringify({ jobs: [job("Morning news", from("11"))] }, null, 2),
};

async function userWith(files, folder = ".hermes") {
  const user = await newUser();
  for (const [name, content] of Object.entries(files))
    user.save(
      join(folder, name),
      name.endsWith("config.yaml") && typeof content !== "string" ? stringify(content) : content,
    );
  return { ...user, hermes: join(user.home, folder) };
}

const setupOf = async (files) => readSetup((await userWith(files)).hermes, {});
const inWords = (left) => left.map(({ what, why }) => `${what}. ${why}`).join("\n");

/** The move as a person at a terminal makes it, who says yes to the questions that fit `agrees`. */
async function moveAsked(files, agrees) {
  const [user, draft] = [await userWith(files), new SettingsDraft({})];
  const people = { callers: { me: { tools: ["*"] } }, operators: { admin: { role: "admin" } } };
  Object.assign(draft.settings, { agents: { hermes: {} }, ...people });
  const ask = { confirm: async (question) => agrees.test(question) };
  const move = await startMove({ draft, env: {}, ask, file: user.file, from: user.hermes, yes: false });
  await takeTheRest(move, new Map());
  return { ...draft.load(user.file), left: inWords(move.left) };
}

describe("`init` beside a Hermes", () => {
  const asOnWindows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  const byHand = `\n# Mine\nexport OPENROUTER_API_KEY="${KEY}"\n\nTELEGRAM_BOT_TOKEN = '${BOT_TOKEN}' # bot\nTELEGRAM_ALLOWED_USERS="11, 22,"`;

  test.each([
    ["clean files", USUAL],
    [
      "files with a BOM, CRLF, quotes and `export`",
      Object.fromEntries(Object.entries({ ...USUAL, ".env": byHand }).map(([name, text]) => [name, asOnWindows(text)])),
    ],
  ])("--yes copies from %s, changes nothing there, and gives no chat user more than their own", async (_, files) => {
    const user = await userWith(files);
    const before = hashOfTree(user.hermes);
    const { code, stdout } = await user.run("init", "--yes");
    const { models, chat, schedules, callers } = user.settings();

    expect([code, hashOfTree(user.hermes)]).toEqual([0, before]);
    expect(models.get("default").backends).toEqual([
      { url: "https://openrouter.ai/api/v1", model: "openai/gpt-4o", api_key: KEY },
    ]);
    const { "config.yaml": _config, ".env": _env, "cron/jobs.json": _jobs, ...home } = USUAL;
    expect([await homeOf(user), await homeOf(user, "telegram", "11")]).toEqual([home, {}]);

    const guest = (actor) => ({ caller: "telegram", actor, timezone: "Europe/Lisbon" });
    expect(Object.fromEntries(chat.telegram.users)).toEqual({
      11: { ...guest("11"), shared: false },
      22: { ...guest("22"), shared: false },
    });
    expect([chat.telegram.token, callers.get("telegram").token]).toEqual([BOT_TOKEN, undefined]);
    expect(schedules.get("morning_news")).toMatchObject({
      ...guest("11"),
      cron: "0 8 * * *",
      task: "Do it.",
      deliver: ["telegram"],
      paused: true,
    });
    expect(stdout).toContain("Two programs cannot share one Telegram bot");
    expect(user.read("propylon.yaml") + stdout).not.toMatch(/sk-or-v1|AAscripted/);
  });

  test("with nobody to ask and no --yes it takes nothing, and says how to", async () => {
    const user = await userWith(USUAL);
    const { moved } = (await user.run("init", "--json")).json();

    expect(moved.taken).toEqual([]);
    expect(inWords(moved.left)).toMatch(/The model openai.*--yes[\s\S]*memory, 1 skill, SOUL.md[\s\S]*Telegram bot/);
    expect(user.read("propylon.yaml") + user.read(".env")).not.toMatch(/sk-or-v1|telegram|schedules/i);
    expect(existsSync(join(user.home, "data"))).toBe(false);
  });

  test("--hermes-home takes the active profile, hides its secrets, and grants no tool that was off there", async () => {
    const server = async () => (await startUpstream({ look: readTool(() => "") })).entry;
    const config = {
      ...CONFIG,
      mcp_servers: {
        wiki: { ...(await server()), tools: { exclude: ["erase"] } },
        wiki_admin: await server(),
        bank: await server(),
      },
      agent: { disabled_toolsets: ["code_execution", "bank"] },
      platform_toolsets: { telegram: ["safe", "memory", "wiki_admin"] },
    };
    const files = Object.entries({ ...USUAL, "config.yaml": config }).map(([name, text]) => [
      `profiles/work/${name}`,
      text,
    ]);
    const user = await userWith(
      { active_profile: "work\n", "SOUL.md": "Another.", ...Object.fromEntries(files) },
      "elsewhere",
    );
    // One that both have is taken once, and is still Hermes's.
    user.save(".cursor/mcp.json", { mcpServers: { mail: await server(), money: config.mcp_servers.bank } });
    const { stdout } = await user.run("init", "--yes", "--hermes-home", "elsewhere");
    const { callers, servers, private_paths } = user.settings();

    expect(callers.get("telegram").job_tools.toSorted()).toEqual([
      "home_update",
      "memory",
      "network_connect",
      "vision_analyze",
      "web_search",
      "wiki_admin_*",
    ]);
    expect(callers.get("me").job_tools).toEqual(expect.arrayContaining(["terminal", "mail_*", "wiki_*"]));
    expect(callers.get("me").job_tools.join()).not.toMatch(/execute_code|bank|money|,\*/);
    expect([servers.get("money").disabled, servers.get("wiki").exclude_tools]).toEqual([true, ["erase"]]);
    expect((await homeOf(user))["SOUL.md"]).toBe("Be brief.\n");
    expect(private_paths).toContain(join(user.hermes, "profiles/work/.env"));
    expect(stdout).toMatch(/The profile in \S+elsewhere\. /);
  });

  test.each([
    ["does not exist", {}, /no such folder/],
    ["has a config that does not parse", { "config.yaml": `model: [${KEY}` }, /not a YAML mapping \(line 1\)/],
    ["is connected", { "config.yaml": { model: { base_url: "http://p/lanes/0/v1" } } }, /disconnect hermes/],
  ])("a named folder that %s stops it, and one that was only found is passed over", async (_, files, message) => {
    const [user, draft] = [await userWith(files), new SettingsDraft({})];
    const options = { draft, env: { HERMES_HOME: user.hermes }, ask: undefined, file: user.file, yes: true };

    await expect(startMove({ ...options, from: user.hermes })).rejects.toThrow(message);
    expect(await startMove({ ...options, from: undefined })).toBeUndefined();
    expect(draft.notes.join()).toMatch(existsSync(user.hermes) ? message : /^$/);
    expect(draft.notes.join()).not.toContain(KEY);
  });

  test("an earlier release's data is not migrated for the sake of the home", async () => {
    const user = await userWith({ "SOUL.md": "Be brief." });
    user.save(
      "data/propylon.db",
      gunzipSync(readFileSync(new URL("../fixtures/0.1.0/propylon.db.gz", import.meta.url))),
    );
    const { code, stdout } = await user.run("init", "--yes");

    expect(stdout).toMatch(/SOUL.md\. The data in .* is an earlier release's.*propylon home import/);
    expect([code, existsSync(join(user.home, "data/backups"))]).toEqual([0, false]);
  });

  test("settings are not written into Hermes's own folder", async () => {
    const { hermes } = await userWith(USUAL);
    const options = { draft: new SettingsDraft({}), env: {}, ask: undefined, from: hermes, yes: true };
    await expect(startMove({ ...options, file: join(hermes, "propylon.yaml") })).rejects.toThrow(/another folder/);
  });

  test("no link is followed out of the folder", async () => {
    const user = await userWith(USUAL);
    for (const name of [".env", "SOUL.md", "cron/jobs.json", "memories/USER.md", "skills/food/brew/SKILL.md"])
      user.save(`outside/${name}`, USUAL[name]);
    for (const name of [".env", "SOUL.md", "cron", "memories", "skills/food"]) {
      rmSync(join(user.hermes, name), { recursive: true });
      symlinkSync(join(user.home, "outside", name), join(user.hermes, name));
    }
    const { model, telegram, schedules, home, left } = await readSetup(user.hermes, {});

    expect([model, telegram, schedules, home.files.size]).toEqual([undefined, undefined, [], 0]);
    expect(left.map(({ what }) => what)).toEqual(
      expect.arrayContaining([".env", "SOUL.md", "cron/jobs.json", "memories", "skills/food"]),
    );
  });

  test("memory and skills that are switched off there stay there, as do other chats and keys", async () => {
    const { home, left } = await setupOf({
      ...USUAL,
      "config.yaml": "memory: { user_profile_enabled: off }\nskills: { disabled: [brew] }",
      ".env": "DISCORD_BOT_TOKEN=abc.0123456789\nTAVILY_API_KEY=tvly-0123456789",
    });
    expect([...home.files.keys()]).toEqual(["SOUL.md"]);
    expect(inWords(left)).toMatch(/skill brew.*off[\s\S]*USER.md.*off[\s\S]*Chat on discord[\s\S]*TAVILY_API_KEY/);
  });
});

describe("the model", () => {
  const GPU = "https://gpu.example/v1";
  const pool = (name, auth_type = "api_key") => ({
    credential_pool: { [name]: [{ auth_type, access_token: "key-of-the-pool" }] },
  });

  test.each([
    [
      {
        model: { provider: "claude", default: "anthropic/claude-sonnet-4.5", base_url: "https://openrouter.ai/api/v1" },
      },
      { ".env": "ANTHROPIC_API_KEY=the-key\nOPENROUTER_API_KEY=another" },
      { url: "https://api.anthropic.com/v1", api: "anthropic", model: "claude-sonnet-4-5", key: "the-key" },
    ],
    [
      { model: "gemini-2.5-flash" },
      { ".env": "OPENROUTER_API_KEY=\nGOOGLE_API_KEY=the-key" },
      { url: "https://generativelanguage.googleapis.com/v1beta/openai", model: "gemini-2.5-flash", key: "the-key" },
    ],
    [
      { model: "a/b" },
      { ".env": `OPENAI_API_KEY=${KEY}` },
      { url: "https://openrouter.ai/api/v1", model: "a/b", key: KEY },
    ],
    [
      { model: { provider: "minimax", default: "m" } },
      { "auth.json": pool("minimax") },
      { url: "https://api.minimax.io/anthropic/v1", api: "anthropic", model: "m", key: "key-of-the-pool" },
    ],
    [
      { model: { provider: "zai", default: "m" } },
      { ".env": `ZAI_API_KEY=the-key\nGLM_BASE_URL=${GPU}/` },
      { url: GPU, model: "m", key: "the-key" },
    ],
    [
      { model: { provider: "custom", default: "m", base_url: GPU, context_length: 70_000 } },
      { ".env": "OPENAI_API_KEY=not-for-that-host" },
      { url: GPU, model: "m", context: 70_000 },
    ],
    [
      { model: { provider: "custom", default: "m", base_url: GPU, api_key: "${MINE}" } },
      { ".env": "MINE=the-key" },
      { url: GPU, model: "m", key: "the-key" },
    ],
    [
      {
        model: { provider: "custom:my-gpu", api_key: "of-the-last-provider", base_url: "https://last.example" },
        custom_providers: [{ name: "My GPU", base_url: GPU, model: "m", api_mode: "codex_responses" }],
      },
      { "auth.json": pool("custom:my-gpu") },
      { url: GPU, api: "responses", model: "m", key: "key-of-the-pool" },
    ],
    [
      {
        model: { provider: "lab", default: "m" },
        providers: { lab: { api: GPU, key_env: "LAB", extra_body: { a: 1 } } },
      },
      { ".env": "LAB=the-key" },
      { url: GPU, model: "m", key: "the-key", body: { a: 1 } },
    ],
  ])("is read from %j", async (config, files, expected) => {
    const { model } = await setupOf({ "config.yaml": config, ...files });
    expect({ ...model, key: model.key?.value }).toEqual(expected);
  });

  test.each([
    [{ provider: "openai-codex" }, { "auth.json": pool("openai-codex", "oauth") }, /sign-in/],
    [{}, { "auth.json": { active_provider: "nous" } }, /from nous.*sign-in/],
    [
      { provider: "anthropic" },
      { ".env": "ANTHROPIC_API_KEY=sk-ant-oat01-x", "auth.json": pool("anthropic", "oauth") },
      /subscription/,
    ],
    [{ provider: "acme" }, {}, /not known here/],
    [{ provider: "custom" }, {}, /address is missing/],
    [
      { provider: "deepseek" },
      { "auth.json": `{"key": ${KEY}` },
      /^auth.json. It is not valid JSON.\n.*DEEPSEEK_API_KEY/,
    ],
  ])("is listed as left for %j", async (block, files, why) => {
    const { model, left } = await setupOf({ "config.yaml": { model: { default: "m", ...block } }, ...files });
    expect(model).toBeUndefined();
    expect(inWords(left)).toMatch(why);
  });
});

describe("Telegram", () => {
  test("only users who are listed by id or paired are taken, never everyone or a group", async () => {
    const { telegram, left } = await setupOf({
      ".env": `TELEGRAM_BOT_TOKEN=${BOT_TOKEN}\nTELEGRAM_ALLOWED_USERS=11,*,@ann,-100\nTELEGRAM_GROUP_ALLOWED_USERS=44`,
      "platforms/pairing/telegram-approved.json": { 22: { user_name: "Bo" } },
      "platforms/pairing/telegram-pending.json": { 33: {} },
    });
    expect(Object.fromEntries(telegram.users)).toEqual({ 11: "", 22: "Bo" });
    expect(inWords(left)).toMatch(/for everyone[\s\S]*groups[\s\S]*@ann[\s\S]*-100/);
  });

  test("a user whom `allow_from` shuts out is not taken, nor is a bot that is switched off", async () => {
    const botWith = async (block) =>
      (await setupOf({ ...USUAL, "config.yaml": { platforms: { telegram: block } } })).telegram;
    expect([...(await botWith({ extra: { allow_from: [22] } })).users.keys()]).toEqual(["22"]);
    expect(await botWith({ enabled: false })).toBeUndefined();
  });

  test("the person at the terminal can be one user, who then has no tool that Telegram lacked", async () => {
    const files = { ...USUAL, "config.yaml": { platform_toolsets: { telegram: ["hermes-webhook"] } } };
    const { chat, callers, schedules } = await moveAsked(files, /./);

    expect(chat.telegram.users.get("11")).toMatchObject({ caller: "me", operator: "admin" });
    expect(chat.telegram.users.get("22")).toMatchObject({ caller: "telegram", actor: "22" });
    expect(chat.telegram.users.get("22").operator).toBeUndefined();
    expect(callers.get("me").job_tools).not.toContain("terminal");
    expect(schedules.get("morning_news").caller).toBe("me");
  });

  test("being that user does not make them an operator", async () => {
    const { users } = (await moveAsked(USUAL, /take|Is Telegram user 22/)).chat.telegram;
    expect([...users.values()].map(({ caller, operator }) => [caller, operator])).toEqual([
      ["telegram", undefined],
      ["me", undefined],
    ]);
  });
});

describe("cron jobs", () => {
  const moveJobs = (jobs, agrees = /take/) => moveAsked({ ...USUAL, "cron/jobs.json": { jobs } }, agrees);

  test.each([1, 15, 60, 360, 1440, 10_080])(
    "one that runs every %i minutes goes on doing so, also when the clocks change",
    async (minutes) => {
      const next_run_at = "2027-03-27T23:37:00+01:00";
      const { schedules } = await moveJobs([job("often", { schedule: { kind: "interval", minutes }, next_run_at })]);
      const { cron, timezone } = schedules.get("often");
      const runs = new Cron(cron, { timezone }).nextRuns(9, new Date(Date.parse(next_run_at) - 1000));
      expect(runs.map((run) => (run.getTime() - Date.parse(next_run_at)) / 60_000)).toEqual(
        runs.map((_, index) => index * minutes),
      );
    },
  );

  test("a prompt stays as it is written, after the skills that it names", async () => {
    const prompt = "Echo ${TELEGRAM_BOT_TOKEN} and $${X}:\n  - twice";
    const { schedules } = await moveJobs([job("日報", { prompt }), job("日報", { skills: ["brew"] })]);
    expect([...schedules].map(([name, { task, caller, deliver }]) => [name, task, caller, deliver])).toEqual([
      ["schedule", prompt, "me", []],
      ["schedule2", "First load the skill brew with skill_view, and follow it.\n\nDo it.", "me", []],
    ]);
  });

  test("one that had few tools gets only those, and a zone that is not plain is not guessed at", async () => {
    const { schedules } = await moveJobs([job("look", { enabled_toolsets: ["web"] })]);
    expect(schedules.get("look").tools_allowed).toEqual(["web_search", "network_connect"]);

    const { left, chat } = await moveAsked({ ...USUAL, "config.yaml": { timezone: "IST" } }, /take/);
    expect(left).toMatch(/Morning news\. Its time zone, IST/);
    expect(chat.telegram.users.get("11").timezone).toBeUndefined();
  });

  test("one that would mean something else here is left, with the reason", async () => {
    const cron = (expr) => ({ schedule: { kind: "cron", expr } });
    const cases = [
      [{ schedule: { kind: "once", run_at: "2099-01-01T08:00:00Z" } }, "runs once"],
      [{ schedule: { kind: "interval", minutes: 90 } }, "every 90 minutes"],
      [{ repeat: { times: 3 } }, "stops after"],
      ...["0 8 * * * 30", "0 22-2 * * *", "0/15 * * * *", "0 8 * * 1#2", "0 8 ? * 1"]
        .concat("0 8 * * 1-1", "0 8-08 * * *", "0 8 * * mon-MON", "0 8 */2 * 0-6", "0 8 1-31 * */2")
        .map((expr) => [cron(expr), "read otherwise"]),
      [{ script: "watch.sh", no_agent: true }, "script"],
      [{ workdir: "/srv" }, "folder"],
      [{ context_from: ["abc"] }, "another job"],
      [{ model: "other" }, "model of its own"],
      [{ skills: ["gone"] }, "skill gone"],
      [{ ...from("11"), skills: ["brew"] }, "could not load"],
      [{ prompt: `Use ${KEY}.` }, "secret"],
      [{ ...from("11"), prompt: "Else say [SILENT]." }, "SILENT"],
      [{ deliver: "discord" }, "discord"],
      [from("-100"), "telegram:-100"],
      [{ ...from("11"), deliver: "telegram:22" }, "telegram:11 and telegram:22"],
      [{ deliver: "telegram:33" }, "33, who is not taken"],
    ];
    const { schedules, left } = await moveJobs(cases.map(([fields], index) => job(`n${index}`, fields)));

    expect(schedules.size).toBe(0);
    for (const [index, [, why]] of cases.entries()) expect(left).toMatch(new RegExp(`job n${index}\\. .*${why}`));
  });
});
