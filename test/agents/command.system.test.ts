import { execFile } from "node:child_process";
import { cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { startBotApi } from "../chat/bot-api.ts";
import { signIn } from "../console/console.ts";
import { tokenOf } from "../support/gateway.ts";
import { systemProgram } from "../support/peers.ts";
import { scratchFolder } from "../support/scratch.ts";
import { PYTHON_AGENT } from "./documented.mjs";
import { keepsThePromises } from "./promises.ts";
import { startAgentsRig } from "./rig.ts";

const KEY = "sk-live-7c1e9b4a2f6d8e30";

let rig;
let bot;

/** A program in a Python environment, as uv makes it: it and its Python are links in `~/.local/bin`, with keys around them. */
async function installedByPipx() {
  const folder = scratchFolder();
  const environment = join(folder, "venv");
  for (const name of ["bin", "lib"]) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, "key"), KEY);
  }
  symlinkSync("/usr/bin/python3", join(folder, "bin/python3"));
  await promisify(execFile)(join(folder, "bin/python3"), ["-m", "venv", "--without-pip", environment]);
  const script = `#!${environment}/bin/python\nimport glob, sys\nprint(sys.prefix, glob.glob("${folder}/*/key"))`;
  writeFileSync(join(environment, "bin/agent"), script, { mode: 0o755 });
  symlinkSync("../venv/bin/agent", join(folder, "bin/agent"));
  return { kind: "command", command: join(folder, "bin/agent") };
}

/** A Python in a folder of its own, as pyenv and conda install it. */
function ownPython() {
  const folder = scratchFolder();
  const system = realpathSync("/usr/bin/python3");
  cpSync(system, join(folder, "bin/python"));
  mkdirSync(join(folder, "lib"));
  symlinkSync(join("/usr/lib", basename(system)), join(folder, "lib", basename(system)));
  const args = ["-c", `import sys; print(sys.prefix == "${folder}")`];
  return { kind: "command", command: join(folder, "bin/python"), args };
}

beforeAll(async () => {
  for (const name of ["curl", "jq"]) systemProgram(name);
  bot = (await startBotApi()).newBot();
  rig = await startAgentsRig(["shell", "mine"], {
    agents: {
      // Its task is its script.
      sh: {
        kind: "command",
        command: "sh",
        args: ["-c", 'eval "$(cat)"', "--api-key", KEY],
        env: { COLOUR: "mauve", SERVICE_TOKEN: "short1", OPENAI_API_KEY: KEY, NOTE: `uses ${tokenOf("me")}` },
        files: { "~/plain.txt": `key = ${KEY}`, ".config/x.json": { size: 3, password: "hunter2" } },
        keep: ["kept/"],
        housekeeping: ["*.updates.test"],
      },
      echo: { kind: "command", command: "cat" },
      pipx: await installedByPipx(),
      pyenv: ownPython(),
    },
    callers: { polite: { tools: ["*"], instructions: 'Say "it\'s $HOME".\nThen `stop`.' } },
    chat: bot.settings({ 111: { caller: "other", agent: "echo" } }),
    schedules: { nightly: { cron: "0 3 1 1 *", caller: "me", agent: "echo", task: "By the clock." } },
  });
});

const ask = async (agent, task, { caller = "me", ...more } = {}) =>
  (await rig.gateway.call(caller, `${agent}_execute_task`, { task, ...more })).json;
const viewOf = async ({ job_id }) => (await rig.gateway.api("GET", `/jobs/${job_id}`)).body;

for (const agent of ["shell", "mine"]) keepsThePromises(agent, () => rig, { seconds: 7 });

test("the manual's agent has twenty lines", () => {
  expect(PYTHON_AGENT.trimEnd().split("\n")).toHaveLength(20);
});

describe("a program", () => {
  test("gets its task and nothing else on stdin, and needs no model", async () => {
    const task = `/new "ünï" 🙂\n${"long ".repeat(30_000)}end`;

    expect(await ask("echo", task)).toMatchObject({ status: "completed", result: task, steps_taken: 0 });
  });

  test("gets its caller's instructions as they were written", async () => {
    const { result } = await ask("sh", 'printf %s "$PROPYLON_INSTRUCTIONS"', { caller: "polite" });

    expect(result).toMatch(/^You work in a sandbox.*\n\nSay "it's \$HOME".\nThen `stop`.$/s);
  });

  test.each([
    "sleep 1000 & echo note > /dev/stderr; echo Done. > /dev/stdout",
    "mkfifo up; setsid sh -c 'trap \"\" TERM; : > up; sleep 1000' & cat up; echo Done.",
    "bash -c 'exec > >(sleep 0.1; tee /tmp/log); echo Done.'",
  ])("has answered when it exits, whatever it has left running: %s", async (script) => {
    const job = await ask("sh", script, { constraints: { max_duration_s: 15 } });

    expect(job).toMatchObject({ status: "completed", result: "Done." });
  });

  test("gets its env, args and files, and no secret among them", async () => {
    // Backwards, or the gateway would blank a secret out of the answer.
    const { result } = await ask(
      "sh",
      '{ env; cat /proc/*/cmdline ~/plain.txt ~/.config/x.json | tr "\\0" " "; } | rev',
    );
    const seen = [...result].reverse().join("");

    for (const given of ["COLOUR=mauve", "OPENAI_API_KEY=unused", "--api-key [redacted]", "key = [redacted]"])
      expect(seen).toContain(given);
    expect(seen).toContain('{"size":3,"password":"[redacted]"}');
    for (const secret of [KEY, "short1", "hunter2", tokenOf("me")]) expect(seen).not.toContain(secret);
  });

  test("fails if its last model call has, unless that was a side task's", async () => {
    const post = (body) => `curl --silent --data '${JSON.stringify(body)}' "$OPENAI_BASE_URL/chat/completions" >&2`;
    const tools = [{ type: "function", function: { name: "look" } }];
    const work = post({ tools, messages: [{ role: "user", content: "Work." }] });
    const refused = { messages: [{ role: "user", content: [{ type: "file" }] }] };

    expect(await ask("sh", `${work}; ${post(refused)}; echo Done.`)).toMatchObject({ status: "completed" });
    expect(await ask("sh", `${work}; ${post({ ...refused, tools })}; echo Done.`)).toMatchObject({ status: "failed" });
  });

  test("keeps only what `keep` lists", async () => {
    await ask("sh", "mkdir -p ~/kept/deep ~/kept-not; echo a | tee ~/kept/deep/a ~/kept-not/b ~/c");

    const { stdout } = await rig.gateway.cli(["home", "show", "--agent", "sh", "--as", "me", "--json"]);
    expect(JSON.parse(stdout).files).toEqual([{ path: "kept/deep/a", text: "a\n" }]);
  });

  test("is refused the hosts of its housekeeping, and nobody is asked", async () => {
    const job = await ask("sh", "curl --silent http://eu.updates.test/latest");

    expect(job.result).toBe("eu.updates.test is not among this caller's hosts.");
    expect(await rig.gateway.entries({ job_id: job.job_id, tool: "network_connect" })).toEqual([]);
  });

  test("brings its Python environment along, and not the files beside it", async () => {
    expect((await ask("pipx", "Go.")).result).toMatch(/\/venv \[\]$/);
    expect((await ask("pyenv", "Go.")).result).toBe("True");
  });
});

test.each([
  ["crashes", "kill -SEGV $$", "agent_error", "The agent exited with status 139."],
  ["asks to log in", "read -r password < /dev/tty || exit 3", "agent_error", "The agent exited with status 3."],
  ["prints rubbish", "printf '\\377\\376'", "agent_error", "not UTF-8 text"],
  ["floods stdout", "yes", "agent_error", "more than 1048576 bytes"],
  ["prints nothing", "true", "agent_error", "The agent ended without an answer."],
  ["never answers", "sleep 1000", "time_limit", "time limit of 3 s"],
])("a program that %s fails its own job, and only an operator reads its stderr", async (_, script, reason, words) => {
  const job = await ask("sh", `echo last $((6 * 7)) >&2; ${script}`, { constraints: { max_duration_s: 3 } });

  expect(job).toMatchObject({ status: "failed", reason, result: expect.stringContaining(words) });
  expect(job.result).not.toContain("last 42");
  expect((await viewOf(job)).stderr).toContain("last 42");
  expect((await ask("sh", "echo Next.")).result).toBe("Next.");
});

describe("the agent is chosen", () => {
  test("by `run --agent`, which also shows the stderr of one that fails", async () => {
    const run = (task) => rig.gateway.cli(["run", "--agent", "sh", task]);

    expect(await run("echo $((6 * 7))")).toMatchObject({ code: 0, stdout: "42\n" });
    expect(await run("echo oh no >&2; false")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The end of its stderr:\n  oh no\n"),
    });
  });

  test("by a schedule", async () => {
    await rig.gateway.cli(["schedules", "run", "nightly"]);

    const latest = async () => (await rig.gateway.api("GET", "/jobs?limit=1")).body.items[0];
    await expect.poll(latest).toMatchObject({ agent: "echo", task: "By the clock.", state: "completed" });
    expect((await viewOf({ job_id: (await latest()).id })).result).toMatch(/^By the clock\.\n\n\[It is now/);
  });

  test("by a user's entry in a chat, whose conversation it is told", async () => {
    const ann = bot.person(111);

    ann.say("First.");
    await ann.hears("First.");
    ann.say("Second.");

    expect((await ann.hears("Second.")).text).toMatch(
      /^The conversation so far:.*First\..*The user now says:\nSecond\./s,
    );
  });

  test("in the console", async () => {
    const page = await signIn(rig.gateway, "admin", { hash: "#/jobs" });
    await page.button("Start a job").click();
    await page.getByLabel("Task").fill("echo lost $((6 * 7)) >&2; exit 9");
    await page.getByRole("combobox", { name: "Agent" }).selectOption("sh");
    await page.button("Start").click();

    await page.shows("The agent exited with status 9.");
    await page.shows("lost 42");
    expect(page.problems).toEqual([]);
  });
});
