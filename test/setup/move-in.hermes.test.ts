// The real Hermes writes its user's folder, with its own code. The model is scripted, and Telegram is a stand-in.
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { PROVIDERS, SIGNS_IN } from "../../src/agents/hermes/users-setup/providers.ts";
import { startBot } from "../chat/bot-api.ts";
import { promptOf } from "../sandbox/rig.ts";
import { startGateway } from "../support/gateway.ts";
import { hermesProgram, refusingProxy } from "../support/hermes.ts";
import { callsInTurn, startScriptedModel } from "../support/scripted-model.ts";
import { newUser } from "./new-user.ts";
import { hashOfTree, homeOf } from "./own-hermes.ts";

const USE_HERMES = `
import contextlib, json, os, sys
from cron.jobs import create_job
from gateway.pairing import PairingStore
from hermes_cli.auth import PROVIDER_REGISTRY
from hermes_cli.config import ensure_hermes_home, save_env_value, set_config_value
from tools.memory_tool import MemoryStore
from tools.skill_manager_tool import skill_manage
from tools.skills_sync import sync_skills

given = json.loads(sys.argv[1])
with contextlib.redirect_stdout(sys.stderr):
    ensure_hermes_home()
    sync_skills(quiet=True)
    for name, value in given["config"].items():
        set_config_value(name, value)
    for name, value in given["env"].items():
        save_env_value(name, value)
    memory = MemoryStore()
    memory.load_from_disk()
    memory.add("user", "Takes tea without milk.")
    memory.add("memory", "The shed's code is on the fridge.")
    skill_manage("create", "brew", content="---\\nname: brew\\ndescription: Brews tea.\\n---\\nSteep for four minutes.\\n")
    pairing = PairingStore()
    pairing.approve_code("telegram", pairing.generate_code("telegram", "22", "Bo"))
    pairing.generate_code("telegram", "33", "Stranger")
    create_job("Tell the news.", "0 8 * * 1-5", name="News", origin={"platform": "telegram", "chat_id": "22"})
    create_job("Make tea.", "every 2h", name="Tea", skills=["brew"])
    create_job("Ring once.", "30m", name="Ring")
print(json.dumps({name: vars(provider) for name, provider in PROVIDER_REGISTRY.items()}))
`;

let user;
let model;
let bot;
let registry;

beforeAll(async () => {
  const proxy = await refusingProxy();
  [user, model, bot] = [await newUser(), await startScriptedModel(), await startBot()];
  for (const name of ["stock", "mended"]) {
    user.save(`bundled/kit/${name}/SKILL.md`, `---\nname: ${name}\ndescription: Came with Hermes.\n---\nAs it came.\n`);
    for (const path of ["notes/a.md", "notes-b.md"]) user.save(`bundled/kit/${name}/${path}`, path);
  }
  const config = {
    "model.provider": "custom",
    "model.base_url": model.url,
    "model.default": "scripted",
    "model.api_key": "${MY_KEY}",
    timezone: "Asia/Kolkata",
    "platforms.telegram.extra.base_url": `${bot.settings().telegram.api_url}/bot`,
  };
  const env = { MY_KEY: "key of mine #0123456789", TELEGRAM_BOT_TOKEN: bot.token, TELEGRAM_ALLOWED_USERS: "11" };
  const python = join(dirname(await hermesProgram()), "python");
  const options = { env: { ...proxy.env, HOME: user.home, HERMES_BUNDLED_SKILLS: join(user.home, "bundled") } };
  registry = JSON.parse(
    String(execFileSync(python, ["-c", USE_HERMES, JSON.stringify({ config, env })], { ...options, stdio: "pipe" })),
  );
  user.save(".hermes/SOUL.md", "You are Jeeves, and never hurry.");
  user.save(".hermes/skills/kit/mended/notes/a.md", "Mended.");
});

test("each provider that Hermes knows is either served at its address with its keys, or known to need a sign-in", () => {
  for (const name of Object.keys(registry)) {
    const { id, auth_type, inference_base_url, api_key_env_vars, base_url_env_var } = registry[name];
    const ours = PROVIDERS.find(({ names }) => names.includes(name));
    if (auth_type !== "api_key" || id === "copilot")
      expect([name, ours, SIGNS_IN.test(name)]).toEqual([name, undefined, true]);
    else {
      // Anthropic's others hold a subscription's token.
      const keys = id === "anthropic" ? api_key_env_vars.slice(0, 1) : api_key_env_vars;
      expect(ours, name).toMatchObject({ url: inference_base_url, keys, urlVariable: base_url_env_var });
    }
  }
  expect(Object.keys(registry).length).toBeGreaterThan(PROVIDERS.length);
});

test("after `init`, a sandboxed job thinks with its model, and has its memory, skill and persona; a chat user's has none", async () => {
  const gateway = await startGateway({}, { folder: user.home, env: user.env, start: false });
  const [listen, agentListen] = [gateway.url, gateway.agentUrl].map((url) => new URL(url).host);
  const before = hashOfTree(join(user.home, ".hermes"));
  const { stdout } = await user.run("init", "--yes", "--force", "--listen", listen, "--agent-listen", agentListen);

  const { chat, schedules } = user.settings();
  expect([...chat.telegram.users.keys()]).toEqual(["11", "22"]);
  expect(Object.fromEntries(schedules)).toMatchObject({
    news: { cron: "0 8 * * 1-5", timezone: "Asia/Kolkata", actor: "22", deliver: ["telegram"], paused: true },
    tea: { cron: expect.stringMatching(/^\d+ [01]-23\/2 /), caller: "me", paused: true },
  });
  expect(stdout).toMatch(/came with Hermes and are unchanged \(1\)[\s\S]*Ring\. It runs once/);
  const skills = Object.keys(await homeOf(user)).filter((path) => path.endsWith("SKILL.md"));
  expect(skills.sort()).toEqual(["skills/brew/SKILL.md", "skills/kit/mended/SKILL.md"]);

  expect(chat.telegram.api_url).toBe(bot.settings().telegram.api_url);
  user.save(
    "propylon.yaml",
    user.read("propylon.yaml").replace("command: hermes", `command: ${await hermesProgram()}`),
  );
  await gateway.start();
  model.script = callsInTurn({ name: "skill_view", args: { name: "brew" } });
  const job = await user.run("run", "Make tea.");

  expect(job).toMatchObject({ code: 0, stdout: expect.stringContaining("Steep for four minutes.") });
  for (const known of ["You are Jeeves", "Takes tea without milk.", "The shed's code", "Brews tea."])
    expect(promptOf(model.requests[0])).toContain(known);
  expect(model.requests[0].headers.authorization).toBe("Bearer key of mine #0123456789");

  model.script = (request) =>
    `${request.task} ${/Jeeves|without milk|shed/.test(promptOf(request)) ? "Known" : "New"} here.`;
  const bo = bot.person(22);
  bo.say("Who am I?");
  await bo.hears(/Who am I.*New here/s, 90_000);
  await user.run("schedules", "run", "news");
  await bo.hears(/Tell the news.*New here/s, 90_000);
  expect(hashOfTree(join(user.home, ".hermes"))).toBe(before);
});
