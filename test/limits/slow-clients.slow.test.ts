// How long the gateway really waits for a client, on the real clock.
import { expect, test } from "vitest";
import { cleanUp } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { callText, chatText, expectServed, MIB, openSocket, startCapped, TOOLS } from "./rig.ts";

test("every kind of slow client is cut in the end, and others are served all the while", {
  timeout: 300_000,
}, async () => {
  const upstream = await startUpstream({ ...TOOLS, save: () => "saved" });
  const model = await startScriptedModel(() => ({ text: Array(300).fill("x".repeat(100_000)) }));
  const gateway = await startCapped(
    {
      models: { default: { max_output_tokens: 10_000_000, backends: [model.backend()] } },
      servers: { s: upstream.entry },
    },
    256,
  );
  const [mcp, chat] = [`${gateway.url}/mcp`, `${gateway.agentUrl}/v1/chat/completions`];
  for (let count = 0; count < 4; count++) await gateway.call("calm", "s_save", { count, text: "x".repeat(3 * MIB) });
  const clients = {
    silent: await openSocket(mcp),
    slowHead: await openSocket(mcp),
    slowBody: (await openSocket(mcp)).begin("rude", MIB),
    deafToResult: (await openSocket(mcp)).send("rude", callText("s_sized", { bytes: 15 * MIB })),
    deafToAnswer: (await openSocket(chat)).send("rude", chatText("Hello")),
    deafToStream: (await openSocket(chat)).send("rude", chatText("Hello", { stream: true })),
    deafToApi: (await openSocket(`${gateway.url}/api/approvals`)).get("admin"),
  };
  clients.slowHead.socket.write("POST /mcp HTTP/1.1\r\nX-Slow: ");
  const drip = setInterval(() => [clients.slowHead, clients.slowBody].map(({ socket }) => socket.write("x")), 1000);
  cleanUp(() => clearInterval(drip));

  async function kept() {
    await expectServed(gateway);
    return Object.keys(clients).filter((name) => clients[name].isKept());
  }
  expect(await kept()).toEqual(Object.keys(clients));
  await expect.poll(kept, { timeout: 240_000, interval: 2000 }).toEqual([]);
});
