// One gateway's life with a managed Hermes. The tests go in order, since each start of Hermes takes seconds.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes, processesIn } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { configIn, managedHomeOf, profileOf, startRig } from "./rig.ts";

let rig;
let usersHome;

beforeAll(async () => {
  usersHome = scratchFolder();
  const config = { security: { tirith_enabled: false }, agent: { max_turns: 1 }, display: { skin: "mono" } };
  rig = await startRig(
    async () => ({
      agents: {
        hermes: await managedHermes({ lanes: 1, toolsets: ["terminal"], config, env: { GIVEN: "to-hermes" } }),
      },
      callers: { phone: { tools: ["hermes_*"], job_tools: ["terminal"] } },
      rules: [{ tools: ["terminal"], then: "allow" }],
    }),
    { start: false, env: { HOME: usersHome, OURS_ALONE: "not-for-hermes" } },
  );
});

const processes = () => processesIn(managedHomeOf(rig.gateway));
const hermesPids = () => processes().flatMap(({ pid, command }) => (command.includes("gateway run") ? pid : []));
const agentHealth = async (gateway) =>
  (await gateway.api("GET", "/status")).body.health.find(({ kind }) => kind === "agent");
const laneKey = () => configIn(profileOf(rig.gateway)).platforms.api_server.extra.model_routes.lane1.api_key;

/** A job that leaves a process behind in a session of its own, and then waits for its model for ever. */
async function startBusyJob() {
  const leave = { name: "terminal", args: { command: "sleep 600", background: true } };
  const job = rig.start(({ results }) =>
    results.length === 0 ? { calls: [leave] } : { text: "Waiting.", end: "hang" },
  );
  job.ended.catch(() => {});
  await job.asked(2);
  await expect.poll(() => processes().map(({ command }) => command.trim())).toContain("sleep 600");
  return job;
}

test("with no model it says what to set, and it starts when a reload brings one", async () => {
  mkdirSync(join(rig.gateway.folder, ".git"));
  writeFileSync(join(rig.gateway.folder, "HERMES.md"), "Notes of the project that holds the data folder.");
  rig.gateway.write({ ...rig.settings, models: {} });
  await rig.gateway.start();
  expect(await agentHealth(rig.gateway)).toMatchObject({
    state: "down",
    detail: expect.stringContaining("models.default"),
  });
  expect(processes()).toEqual([]);

  await rig.gateway.reload(rig.settings);
  await agentsUp(rig.gateway);
  expect(rig.model.requests).toEqual([]);
}, 300_000);

test("it gets its own env and config under ours, and nothing of the user's", async () => {
  const { results, requests } = await rig.run(
    callsInTurn({ name: "terminal", args: { command: 'echo "$GIVEN/$OURS_ALONE/"' } }),
  );

  expect(results[0]).toContain("to-hermes//");
  expect(configIn(profileOf(rig.gateway))).toMatchObject({ display: { skin: "mono" }, agent: { max_turns: 1000 } });
  expect(requests[0].raw).toContain(`User home directory: ${managedHomeOf(rig.gateway)}`);
  expect(requests[0].raw).not.toContain("Notes of the project");
  expect(readdirSync(usersHome)).toEqual([]);
});

test("a second gateway on the same data leaves it alone", async () => {
  const before = hermesPids();
  const second = await startGateway({ ...rig.settings, data_dir: join(rig.gateway.folder, "data") });

  expect(await agentHealth(second)).toMatchObject({
    state: "down",
    detail: expect.stringContaining("Another gateway"),
  });
  expect(hermesPids()).toEqual(before);
});

test("killed in mid-job, it gives `interrupted` and leaves nothing behind, and the next job works", async () => {
  const job = await startBusyJob();
  const [before, oldKey] = [processes().map(({ pid }) => pid), laneKey()];

  process.kill(hermesPids()[0], "SIGKILL");

  expect(await job.ended).toMatchObject({ status: "failed", reason: "interrupted", steps_taken: 2 });
  await expect.poll(() => processes().filter(({ pid }) => before.includes(pid))).toEqual([]);
  expect(await rig.run(() => "Back.")).toMatchObject({ result: "Back." });
  expect(job.requests).toHaveLength(2);
  expect(laneKey()).not.toBe(oldKey);
  const events = (await rig.gateway.entries()).flatMap(({ event }) => (event.startsWith("agent.") ? event : []));
  expect(events.slice(-2)).toEqual(["agent.down", "agent.up"]);
}, 300_000);

test("it goes with a gateway that is killed in mid-job, whose next start gives `interrupted` and no second run", async () => {
  const job = await startBusyJob();
  const job_id = await job.id();

  await rig.gateway.stop("SIGKILL");
  await expect.poll(processes).toEqual([]);
  await rig.gateway.start();

  expect((await rig.gateway.call("phone", "hermes_check", { job_id })).json).toMatchObject({ reason: "interrupted" });
  expect(await rig.run(() => "Back.")).toMatchObject({ result: "Back." });
  expect(job.requests).toHaveLength(2);
}, 300_000);

test("it is gone by the time that a gateway has stopped", async () => {
  await startBusyJob();

  await rig.gateway.stop();

  expect(rig.gateway.process.exitCode).toBe(0);
  expect(processes()).toEqual([]);
  expect(rig.gateway.stderr).not.toMatch(/task-\d|lane-key/);
  expect(readFileSync(join(profileOf(rig.gateway), "config.yaml"), "utf8")).toMatch(/^# Written by Propylon/);
});

test("a command that does not start is reported, and the gateway serves on", async () => {
  const gateway = await startGateway({
    models: rig.model.models(),
    agents: { hermes: { command: "./no-such-hermes" } },
  });

  expect(await agentHealth(gateway)).toMatchObject({ state: "down", detail: expect.stringMatching(/no-such-hermes/) });
});
