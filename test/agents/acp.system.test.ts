import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { callsInTurn } from "../support/scripted-model.ts";
import { ENTRIES } from "./documented.mjs";
import { AGENTS, startAgentsRig } from "./rig.ts";

const scripted = { kind: "acp", command: fileURLToPath(new URL("scripted-acp.mjs", import.meta.url)) };

let rig;

beforeAll(async () => {
  rig = await startAgentsRig(["codex"], {
    agents: { scripted, logged_out: { ...scripted, args: ["logged-out"] }, on_chat: ENTRIES.codex },
  });
});

const ask = async (agent, task, constraints = {}) =>
  (await rig.gateway.call("me", `${agent}_execute_task`, { task, constraints })).json;

test("Codex, as the manual sets it up, runs a command and calls a tool, and troubles no approver", async () => {
  const { shell, tool } = AGENTS.codex;
  const job = await rig.run(callsInTurn(shell("echo hi > hi.txt"), tool("desk_look", { word: "it" })), {
    agent: "codex",
  });

  expect(job).toMatchObject({
    status: "completed",
    result: expect.stringContaining("saw it"),
    files: [{ name: "hi.txt" }],
  });
  expect(await rig.gateway.entries({ job_id: job.job_id, tool: "network_connect" })).toEqual([]);
});

test("an agent whose API its model lacks fails, and names the setting", async () => {
  const job = await ask("on_chat", "Hello.");

  expect(job).toMatchObject({ status: "failed", result: expect.stringContaining("a backend with `api: responses`") });
});

test("an agent is allowed what it asks, reads no file of ours, gets tools over stdio, and answers with its last words", async () => {
  expect(await ask("scripted", "works")).toMatchObject({ status: "completed", result: "allow_once; -32601; saw é;" });
});

test.each([
  ["crashes", "The agent exited with status 7 before it had answered."],
  ["babbles", 'not ACP: "Welcome to Agent 3000!"'],
  ["floods", "The agent flooded its stdout."],
  ["gushes", "a message of more than 16777216 bytes"],
  ["sprawls", "a message of too many values"],
  ["nags", "requests whose answers it does not read"],
  ["rambles", "an answer of more than 1048576 bytes"],
  ["refuses", "The agent refused to go on."],
  ["hangs", "time limit of 4 s"],
  ["is logged out", 'The agent asks to log in ("Authentication required")'],
])("an agent that %s fails its own job, with the reason and its stderr", async (task, words) => {
  const job = await ask(task === "is logged out" ? "logged_out" : "scripted", task, {
    max_duration_s: task === "hangs" ? 4 : undefined,
  });

  expect(job).toMatchObject({ status: "failed", result: expect.stringContaining(words) });
  expect((await rig.gateway.api("GET", `/jobs/${job.job_id}`)).body.stderr).toContain("Scripted agent starting.");
});
