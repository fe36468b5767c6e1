import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

async function twoTools() {
  const upstream = await startUpstream({ a: readTool(() => "a"), b: readTool(() => "b") });
  const granting = (tools, more = {}) => ({ servers: { s: upstream.entry }, callers: { phone: { tools } }, ...more });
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
