// A Hermes is given a minute to answer, so this takes longer than that.
import { expect, test } from "vitest";
import { managedHermes, processesIn } from "../support/hermes.ts";
import { managedHomeOf, startRig } from "./rig.ts";

test("a Hermes that hangs in mid-job is ended and started anew, and the job is not run again", async () => {
  const rig = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 1 }) },
    callers: { phone: { tools: ["hermes_*"] } },
  }));
  const hermeses = () => processesIn(managedHomeOf(rig.gateway)).filter(({ command }) => /gateway run/.test(command));
  const job = rig.start(() => ({ text: "Waiting.", end: "hang" }));
  await job.asked();
  const [hung] = hermeses();

  process.kill(hung.pid, "SIGSTOP");

  expect(await job.ended).toMatchObject({ status: "failed", reason: "interrupted", steps_taken: 1 });
  expect(await rig.run(() => "Back.")).toMatchObject({ result: "Back." });
  expect(hermeses().map(({ pid }) => pid === hung.pid)).toEqual([false]);
  expect(job.requests.map(({ closed }) => closed.aborted)).toEqual([true]);
  const events = (await rig.gateway.entries()).flatMap(({ event }) => (event.startsWith("agent.") ? event : []));
  expect(events).toEqual(["agent.up", "agent.down", "agent.up"]);
}, 600_000);
