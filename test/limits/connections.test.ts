import { beforeAll, expect, test } from "vitest";
import { readTool, startUpstream } from "../support/upstream.ts";
import { callText, expectServed, MIB, openSocket, post, startCapped, TOOLS, times } from "./rig.ts";

const MOST = 20;

let gateway;
let upstream;
let mcp;
let gate;

beforeAll(async () => {
  upstream = await startUpstream({ ...TOOLS, held: readTool(() => gate) });
  gateway = await startCapped({ servers: { s: upstream.entry }, limits: { connections: MOST } });
  mcp = `${gateway.url}/mcp`;
});

/** Starts calls, each on a connection of its own. The function that it returns lets them end, and expects their answers. */
async function hold(count) {
  let open;
  gate = new Promise((resolve) => (open = resolve));
  const before = upstream.callsOf("held").length;
  const clients = await times(count, async () => (await openSocket(mcp)).listen().send("rude", callText("s_held")));
  await expect.poll(() => upstream.callsOf("held").length).toBe(before + count);
  return async () => {
    open("at last");
    await expect.poll(() => clients.filter(({ heard }) => heard.includes("at last")).length).toBe(count);
  };
}

test("connections that idle or dawdle make room for others, and no call is cut for them", async () => {
  const release = await hold(5);
  const manners = [() => {}, ({ socket }) => socket.write("POST /mcp HT"), (client) => client.begin("rude", MIB)];
  const crowd = [];
  for (let number = 0; number < 5 * MOST; number++) {
    crowd.push((await openSocket(mcp)).listen());
    manners[number % manners.length](crowd.at(-1));
  }
  await expect.poll(() => crowd.filter(({ socket }) => !socket.destroyed).length).toBe(MOST - 5);
  await expectServed(gateway);
  await release();
});

test("when every connection has a call under way, the next is refused by name, and an operator still gets in", async () => {
  const release = await hold(MOST);
  const before = upstream.calls.length;
  expect(await post(mcp, "calm", callText("s_ping"))).toEqual({
    status: 503,
    text: expect.stringContaining(`${MOST} connections have calls under way (limits.connections)`),
  });
  expect(upstream.calls).toHaveLength(before);
  expect((await gateway.api("GET", "/status")).status).toBe(200);
  await release();
  await expectServed(gateway);
});
