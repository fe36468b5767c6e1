import { expect, test } from "vitest";
import { startChild } from "../../src/lib/process/start-child.ts";
import { processesIn } from "../support/hermes.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";

function startFamily() {
  const cwd = scratchFolder();
  const args = ["-c", 'trap "" TERM; setsid sleep 300 & sleep 301 & wait'];
  const child = startChild({ command: "/bin/sh", args, env: {}, cwd });
  cleanUp(() => child.stop(0));
  return { child, sleepers: () => processesIn(cwd).filter(({ command }) => command.startsWith("sleep")) };
}

test("a child that ignores SIGTERM goes, with a descendant that left its group, and another child's stay", async () => {
  const [one, other] = [startFamily(), startFamily()];
  for (const { sleepers } of [one, other]) await expect.poll(sleepers).toHaveLength(2);

  await one.child.stop(50);

  await expect.poll(one.sleepers).toEqual([]);
  expect(await one.child.ended).toBe("was ended by SIGKILL");
  expect(other.sleepers()).toHaveLength(2);
});
