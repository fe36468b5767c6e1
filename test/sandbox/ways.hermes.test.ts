import { expect, test } from "vitest";
import { configIn, profileOf } from "../hermes/rig.ts";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, refusingProxy, withoutSandboxes } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { commands, outputOf, sandboxedHermes, startSandboxRig } from "./rig.ts";

const toolsets = ["todo", "terminal", "memory"];

test("a host that can make no sandbox serves on lanes, says why, and gives no tool that reaches the host", async () => {
  const { gateway, run } = await startSandboxRig(
    {
      agent: { toolsets, env: (await refusingProxy()).env },
      callers: { me: { tools: ["*"], job_tools: toolsets, instructions: "Be brief." } },
    },
    { env: withoutSandboxes() },
  );

  const job = await run(() => "Done.");
  const withFile = await gateway.call("me", "hermes_execute_task", {
    task: "Look.",
    context: { files: [{ name: "a", text: "" }] },
  });

  expect(job.requests[0].tools).toEqual(["todo"]);
  expect(job.requests[0].raw).toContain("Be brief.");
  expect(withFile.json).toMatchObject({ reason: "limit_unenforceable" });
  const why = /no sandboxes.*No permissions to create new namespace/;
  await expect.poll(() => gateway.stdout).toMatch(why);
  expect((await gateway.api("GET", "/status")).body.health.find(({ kind }) => kind === "agent").mode).toMatch(why);
  const { code, stdout } = await gateway.cli(["check"]);
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^WARN.*no sandboxes.*terminal, memory only with `sandbox: false`/ms),
  });
});

test("with a standing caller, jobs get sandboxes and a terminal, and the Hermes that stays gets no terminal", async () => {
  const { gateway, run } = await startSandboxRig(
    {
      agent: { toolsets, standing: "chat", env: (await refusingProxy()).env },
      callers: { chat: { job_tools: ["*"], limits: { day_usd: 1 } } },
    },
    { start: false },
  );
  await gateway.start();
  await agentsUp(gateway, 2);

  expect(outputOf((await run(commands("pwd"))).result)).toBe("/workspace");
  expect(configIn(profileOf(gateway)).platform_toolsets.matrix).toEqual(["todo", "memory", "lane0"]);
});

test.each([
  [{ config: { terminal: { backend: "docker" } } }, {}, /docker terminal cannot work in a sandbox.*`sandbox: false`/],
  [{ toolsets: ["cronjob"] }, {}, /cronjob cannot work in a sandbox/],
  [{ sandbox: { read: ["/"] } }, {}, /sandbox\.read names \/, which would show/],
  [{}, { folders: { notes: "./missing" } }, /callers\.me\.folders\.notes names .*missing, which does not exist/],
  [{ sandbox: { memory: 1 } }, {}, /sandbox\.memory is not a setting\. Did you mean "memory_mb"/],
  [{ sandbox: { disk_mb: "lots" } }, {}, /disk_mb/],
  [{ sandbox: "no" }, {}, /sandbox must be false, or a mapping/],
  [{}, { hosts: ["https://example.com/"] }, /must be a host with no scheme or path/],
])("`check` fails the agent %j with the caller %j, and names the cause", async (agent, me, words) => {
  const models = (await startScriptedModel()).models();
  const gateway = await startGateway(
    { models, agents: { hermes: await sandboxedHermes(agent) }, callers: { me } },
    { start: false },
  );

  const { code, stdout, stderr } = await gateway.cli(["check"]);

  expect({ code, said: stdout + stderr }).toEqual({ code: 2, said: expect.stringMatching(words) });
});
