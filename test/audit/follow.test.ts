import { expect, test } from "vitest";
import { follow } from "../../src/audit/follow.ts";
import { manualClock, testContext } from "../support/context.ts";
import { cleanUp } from "../support/scratch.ts";

test("a follower gets what it wants, in order, through its own failures and across a stop", async () => {
  const clock = manualClock();
  const context = await testContext({}, { clock });
  const tell = (...tools) => Promise.all(tools.map((tool) => context.log.record({ event: "test.told", tool })));
  const got = [];
  let refusals = 2;
  async function started() {
    const follower = follow(context, {
      name: "test",
      events: ["test.told"],
      wants: ({ tool }) => tool !== "unwanted",
      async deliver({ tool }) {
        if (refusals-- > 0) throw new Error("The receiver is down.");
        got.push(tool);
      },
    });
    await follower.start();
    cleanUp(follower.stop);
    return follower;
  }
  const inTime = () => clock.advance(1000) ?? got;

  await tell("before its time");
  const first = await started();
  await tell("a", ...Array(150).fill("unwanted"), "b");
  await expect.poll(inTime).toEqual(["a", "b"]);
  await first.stop();
  await tell("c");
  await started();

  await expect.poll(inTime).toEqual(["a", "b", "c"]);
});

test("a follower that keeps failing hears when another has delivered in its place", async () => {
  const clock = manualClock();
  const context = await testContext({}, { clock });
  const heard = new Set();
  async function start(deliver) {
    const follower = follow(context, {
      name: "test",
      events: ["test.told"],
      deliver,
      relieved: () => heard.add("relieved"),
    });
    await follower.start();
    cleanUp(follower.stop);
  }
  await start(async () => {
    heard.add("failed");
    throw new Error("The receiver is out of this replica's reach.");
  });
  await context.log.record({ event: "test.told" });
  await expect.poll(() => heard.size).toBe(1);
  await start(async () => heard.add("delivered"));

  await expect.poll(() => clock.advance(1000) ?? [...heard]).toEqual(["failed", "delivered", "relieved"]);
});
