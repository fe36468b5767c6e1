import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { startRig } from "./rig.ts";

async function twoReplicas(settings) {
  const folder = scratchFolder();
  return [await startRig(settings, { folder }), await startRig(settings, { folder })];
}

test("replicas share one queue: each job runs once, and a second replica adds lanes", async () => {
  const [one, other] = await twoReplicas({ lanes: 2 });
  for (const task of ["a", "b", "c"]) await one.start("ann", task);
  const runs = () => [...one.agent.runs, ...other.agent.runs];

  await expect.poll(() => [one.agent.runs.length, other.agent.runs.length]).toEqual([1, 1]);
  for (const run of runs()) run.answer("done");

  await expect
    .poll(() =>
      runs()
        .map(({ task }) => task)
        .sort(),
    )
    .toEqual(["a", "b", "c"]);
});

test("any replica joins, checks and cancels a job that runs on another", async () => {
  const [one, other] = await twoReplicas();
  other.agent.setHealth("starting");
  const { job_id } = await one.start("ann", "far away");
  const run = await one.agent.runOf("far away");

  expect(await other.start("ann", "far away")).toMatchObject({ job_id, status: "running" });
  expect(await other.call("ann", "hermes_cancel", { job_id })).toMatchObject({ status: "cancelled" });

  await expect.poll(() => run.grant.signal.aborted).toBe(true);
});

test("a replica that dies has its job interrupted and its run stopped by the survivor, whose own job goes on", async () => {
  const [one, other] = await twoReplicas({ lanes: 1 });
  other.agent.setHealth("starting");
  const { job_id } = await one.start("ann", "doomed");
  await one.agent.runOf("doomed");
  other.agent.setHealth("up");
  await other.start("ann", "survivor");
  const survivor = await other.agent.runOf("survivor");

  await one.close();

  expect(await other.ended("ann", job_id)).toMatchObject({ status: "failed", reason: "interrupted" });
  expect(other.agent.orphansStopped).toEqual(["run-1"]);
  expect(other.agent.runs).toEqual([survivor]);
  expect(survivor.grant.signal.aborted).toBe(false);
  // Or its clean-up would wait for a database that it has closed.
  one.log.commitWithRetry = async () => {};
});
