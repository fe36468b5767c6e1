import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseSettings } from "../../src/setup/load-settings.ts";
import { newUser } from "../setup/new-user.ts";
import { startGateway } from "../support/gateway.ts";
import { withoutSandboxes } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

test.each([
  ["kind: openclaw, sandbox: false", "agents.a.sandbox cannot be false: this kind of agent runs only in sandboxes."],
  ["kind: command, command: x, sandbox: false", "agents.a.sandbox cannot be false"],
  ["kind: acp, command: x, lanes: 0", "agents.a.lanes must be at least 1."],
  ["kind: acp", "agents.a.command is missing."],
  ["kind: acp, command: x, url: 'http://localhost'", "agents.a.url is not a setting."],
  ["kind: acp, command: x, files: { ../x: y }", "agents.a.files.../x must be one path in its home folder"],
  ["kind: acp, command: x, keep: [/etc]", "agents.a.keep[0] must be one path in its home folder"],
  ["kind: acp, command: x, keep: ['*.md']", "with no wildcard"],
  ["kind: acp, command: x, housekeeping: ['https://a.test']", "must be a host's name"],
  [
    "command: x, args: [acp]",
    "agents.a.kind is missing, and these are not the settings of hermes. Set it to acp or command.",
  ],
  ["kind: OpenClaw", "agents.a.kind must be one of: hermes, openclaw, acp, command."],
])("the entry { %s } is refused with its line", (entry, words) => {
  const parse = () => parseSettings(`version: 1\nagents:\n  a: { ${entry} }`, "propylon.yaml", {});

  expect(parse).toThrow("propylon.yaml:3: ");
  expect(parse).toThrow(words);
});

test("check says what is wrong with each agent, and how to mend it", async () => {
  const [user, model] = [await newUser(), await startScriptedModel()];
  const described = JSON.stringify({ version: "24.15.0", program: "/old/node", sharedObjects: [] });
  user.save("old-node", `#!/bin/sh\necho '${described}'`);
  chmodSync(join(user.home, "old-node"), 0o755);
  user.save("plain.sh", "echo hi");
  const command = (entry) => ({ kind: "command", ...entry });
  const agents = {
    claw: { kind: "openclaw", node: "~/old-node" },
    absent: { kind: "acp", command: "opencode acp" },
    plain: command({ command: "./plain.sh" }),
    lost: command({ command: "sh", args: ["./lost.sh"] }),
    unseen: command({ command: "sh", args: ["plain.sh", "~/plain.sh", "./plain.sh", "/usr/bin/env", "x".repeat(300)] }),
    keyed: command({ command: "cat", env: { API_KEY: "sk-1234567890abc" }, files: { a: { token: "1234567890abc" } } }),
  };
  user.save("propylon.yaml", { version: 1, listen: "127.0.0.1:1", models: model.models(), agents });

  const { code, stdout } = await user.run("check");

  expect(code).toBe(2);
  for (const line of [
    /FAIL.*claw.*needs Node 24 from 24\.16 on, or Node 26\.1 or later, and \S+old-node is 24\.15\.0/,
    /FAIL.*absent.*There is no opencode acp on the PATH\. Put its arguments in `args`/,
    /FAIL.*plain.*chmod \+x/,
    /FAIL.*lost.*name \.\/lost\.sh, and \S+ has no such file/,
    /WARN.*unseen.*do not see plain\.sh, ~\/plain\.sh\. /,
    /OK.*keyed.*Its program is \S+\/cat/,
    /WARN.*keyed.*do not get API_KEY/,
    /WARN.*keyed.*`files` is blanked out/,
  ])
    expect(stdout).toMatch(line);
});

test("where there can be no sandbox, these kinds are down and nothing of them runs", async () => {
  const model = await startScriptedModel();
  const agents = {
    claw: { kind: "openclaw" },
    acp: { kind: "acp", command: "true" },
    echo: { kind: "command", command: "cat" },
  };
  const settings = { models: model.models(), agents, callers: { me: { tools: ["*"] } } };
  const gateway = await startGateway(settings, { env: withoutSandboxes() });

  const job = await gateway.call("me", "echo_execute_task", { task: "Hi.", constraints: { max_duration_s: 0.5 } });

  expect(job.json).toMatchObject({ status: "failed", result: expect.stringContaining("still in the queue") });
  const { health } = (await gateway.api("GET", "/status")).body;
  const down = { state: "down", detail: expect.stringMatching(/^It runs only in sandboxes\. bubblewrap could not/) };
  expect(health.filter(({ kind }) => kind === "agent")).toMatchObject([down, down, down]);
});
