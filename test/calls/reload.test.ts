import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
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
