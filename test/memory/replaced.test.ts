import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

test("an AgentKeys server takes the place of the built-in tools, and receives the actor", async () => {
  const upstream = await startUpstream({ "agentkeys.memory.get": readTool(() => "from the server") });
  const gateway = await startGateway({
    servers: { keys: { ...upstream.entry, prefix: "", headers: { "X-AgentKeys-Actor": "{actor}" } } },
    callers: { toy: { tools: ["agentkeys_*"], actors: ["family-*"], memory: ["travel"] } },
  });
  const options = { headers: { "x-agentkeys-actor": "family-mia" } };

  for (const name of ["agentkeys.memory.get", "agentkeys_memory_get"]) {
    expect(await gateway.call("toy", name, { namespace: "travel" }, options)).toMatchObject({
      text: "from the server",
    });
  }

  const arrived = { name: "agentkeys.memory.get", headers: { "x-agentkeys-actor": "family-mia" } };
  expect(upstream.calls).toMatchObject([arrived, arrived]);
  const { tools } = (await gateway.rpc("toy", "tools/list", {}, options)).result;
  expect(tools.filter(({ name }) => name.startsWith("agentkeys_memory_get"))).toHaveLength(1);
});
