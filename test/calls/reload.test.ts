import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

async function twoTools() {
  const upstream = await startUpstream({ a: readTool(() => "a"), b: readTool(() => "b") });
  const granting = (tools, more = {}) => ({
    servers: { s: upstream.entry },
    callers: { phone: { tools } },
    operators: { oncall: { role: "approver" } },
    ...more,
  });
  return { granting, gateway: await startGateway(granting(["s_a"])) };
}

test("a reload moves authority at once, and records who gained and lost what", async () => {
  const { gateway, granting } = await twoTools();
  await gateway.reload(granting(["s_b"]));

  expect((await gateway.call("phone", "s_b")).text).toBe("b");
  expect((await gateway.call("phone", "s_a")).json.reason).toBe("unknown_tool");
  expect((await gateway.entries({ event: "config.loaded" })).at(-1)).toMatchObject({
    reason: "reload",
    gained: ["caller phone: tools s_b", "caller phone: job_tools s_b"],
    lost: ["caller phone: tools s_a", "caller phone: job_tools s_a"],
  });

  gateway.write(granting(["s_b", "s_a"]));
  await gateway.restart();
  expect((await gateway.entries({ event: "config.loaded" })).at(-1)).toMatchObject({
    reason: "start",
    gained: [expect.stringContaining("s_a"), expect.anything()],
    lost: [],
  });
});

test("a bad file leaves the old settings running, and the log says why", async () => {
  const { gateway, granting } = await twoTools();
  await gateway.reload(granting(["s_b"], { rulez: [] }));
  await gateway.reload(granting(["s_b"], { rules: [{ when: "(", then: "deny" }] }));

  expect((await gateway.call("phone", "s_a")).text).toBe("a");
  expect(gateway.stderr).toMatch(/Did you mean[\s\S]*not valid CEL/);
  expect(await gateway.entries({ event: "config.rejected" })).toHaveLength(2);
});

test("`reload` shows an admin what changed, what waits for a restart, or what is wrong", async () => {
  const { gateway, granting } = await twoTools();
  gateway.write(granting(["s_b"], { data_dir: "elsewhere" }));
  expect((await gateway.api("POST", "/reload", undefined, "oncall")).status).toBe(403);
  const { stdout } = await gateway.cli(["reload"]);
  expect(stdout).toMatch(
    /^- caller phone: tools s_a$[\s\S]*^\+ caller phone: tools s_b$[\s\S]*`data_dir` takes a restart/m,
  );
  expect((await gateway.entries({ event: "config.loaded" })).at(-1)).toMatchObject({ operator: "admin" });

  gateway.write(granting(["s_a"], { rulez: [] }));
  expect(await gateway.cli(["reload"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/:\d+: rulez is not a setting[\s\S]*the old ones go on/),
  });
  expect((await gateway.call("phone", "s_b")).text).toBe("b");
});

test("an operator can freeze while the file is half edited, and names a variable that their shell lacks", async () => {
  const { gateway } = await twoTools();
  appendFileSync(join(gateway.folder, "propylon.yaml"), "site: ${ONLY_THE_GATEWAY_HAS_THIS}\nrules: [{ tools: [*_a\n");
  expect(await gateway.cli(["freeze"])).toMatchObject({ code: 0, stderr: "" });
  expect((await gateway.api("GET", "/status")).body.frozen).toMatchObject({ by: "admin" });
});

test("a reload cannot take its daily limit from a standing caller that goes on until a restart", async () => {
  const nowhere = `http://127.0.0.1:${await freePort()}`;
  const models = { default: { backends: [{ url: nowhere, model: "unused", price: { input: 1, output: 1 } }] } };
  const agents = { hermes: { url: nowhere, api_key: "unused", lanes: 1, standing: "chat" } };
  const gateway = await startGateway({ models, agents, callers: { chat: { limits: { day_usd: 1 } } } });
  await gateway.reload({ models, callers: { chat: {} } });

  expect(gateway.stderr).toMatch(/Set callers\.chat\.limits\.day_usd/);
  expect(await gateway.entries({ event: "config.rejected" })).toHaveLength(1);
});

test("with no agent, a server's own ask is the one that is served", async () => {
  const { entry } = await startUpstream({ ask: readTool(() => "theirs") });
  const gateway = await startGateway({
    servers: { s: { ...entry, prefix: "" } },
    callers: { phone: { tools: ["*"] } },
  });
  expect((await gateway.call("phone", "ask")).text).toBe("theirs");
});
