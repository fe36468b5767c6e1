// A Hermes that its user runs: first as it is, then with the lanes that `connect hermes` gives it. The tests go in order.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { agentsUp, attachedHermes, plainConfig } from "../support/hermes.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { configIn, gate, refusalIn, startRig, unwrap } from "./rig.ts";

let rig;
let hermes;
let desk;

beforeAll(async () => {
  hermes = await attachedHermes();
  desk = await startUpstream({ echo: readTool(({ word }) => `echo ${word}`), publish: () => "published" });
  rig = await startRig(async (model) => {
    writeFileSync(join(hermes.home, "config.yaml"), stringify(plainConfig(model.url)));
    await hermes.start();
    return {
      agents: { hermes: hermes.settings },
      servers: { desk: desk.entry },
      callers: { phone: { tools: ["*"] }, chat: { job_tools: ["desk_*"], limits: { day_usd: 1, wait_seconds: 0.2 } } },
    };
  });
});

const echo = (word) => ({ name: "desk_echo", args: { word } });
const health = async () => (await rig.gateway.api("GET", "/status")).body.health.find(({ kind }) => kind === "agent");
const hang = () => ({ text: "Thinking.", end: "hang" });

/** A run that is started on Hermes itself, on its default model, as a chat or cron turn is. */
async function turnOutsideJobs(script, more = {}) {
  const task = rig.scripted(script);
  const { run_id } = (await hermes.api("POST", "/v1/runs", { input: task.name, ...more })).body;
  const state = async () => (await hermes.api("GET", `/v1/runs/${run_id}`)).body;
  await expect.poll(async () => (await state()).status, { timeout: 90_000, interval: 100 }).toMatch(/completed|failed/);
  return { ...(await state()), requests: task.requests };
}

function post(lane, path, body, key = configIn(hermes.home).mcp_servers[`lane${lane}`].headers.Authorization) {
  const request = { method: "POST", headers: { authorization: key }, body: JSON.stringify(body) };
  return fetch(`${rig.gateway.agentUrl}/lanes/${lane}/${path}`, request);
}

describe("without lanes", () => {
  test("a job is done with Hermes's own model and tools, and has no cost", async () => {
    const job = await rig.run(() => "Done alone.");

    expect(job).toMatchObject({ status: "completed", result: "Done alone.", cost_usd: null });
    expect(job.requests[0].tools).toEqual(["todo"]);
  });

  test("a run that Hermes calls completed, after nothing but empty replies, is a failed job", async () => {
    expect(await rig.run(() => ({ text: "" }))).toMatchObject({ status: "failed", reason: "agent_error" });
  });

  test("a run that fails does not show Hermes's error to the client", async () => {
    const { requests, ...job } = await rig.run(() => ({ fail: { status: 401, message: "A private detail." } }));

    expect(job).toMatchObject({ status: "failed", reason: "agent_error" });
    expect(JSON.stringify(job)).not.toContain("private");
    expect(requests).toHaveLength(1);
  });

  test("a cancel stops the run, and the job keeps what had been said", async () => {
    const job = rig.start(({ results }) => ({
      text: "Planning.",
      calls: [{ name: "todo", args: { merge: results.length % 2 === 0 } }],
    }));
    await job.asked(2);

    expect(await job.cancel()).toMatchObject({ status: "cancelled", result: expect.stringContaining("Planning.") });
    const running = async () => (await hermes.api("GET", "/health/detailed")).body.readiness.checks.background_queues;
    await expect.poll(running).toMatchObject({ active_api_runs: 0 });
  });
});

describe("with lanes", () => {
  const withLanes = (more = {}) => ({ ...rig.settings, agents: { hermes: { ...hermes.settings, lanes: 1, ...more } } });

  test("it is down, and says what to do, until it is connected and restarted", async () => {
    rig.gateway.write(withLanes());
    await rig.gateway.restart();
    expect(await health()).toMatchObject({ state: "down", detail: expect.stringContaining("propylon connect hermes") });

    await hermes.kill();
    const connected = await rig.gateway.cli(["connect", "hermes", "--home", hermes.home, "--yes"]);
    expect(connected).toMatchObject({ code: 0 });
    await hermes.start();
    await agentsUp(rig.gateway);

    expect(await rig.run(callsInTurn(echo("attached")))).toMatchObject({ status: "completed", cost_usd: 0.0004 });
  }, 400_000);

  test("with no standing caller, a turn outside a job gets no model, nor does an alias that Hermes does not know", async () => {
    for (const more of [{}, { model: "lane7" }]) {
      const turn = await turnOutsideJobs(() => "Never.", more);
      expect(turn).toMatchObject({ status: "failed", error: expect.stringContaining("standing"), requests: [] });
    }
  });

  test("a lane takes only its own key, no made-up ticket, and no model call that names another job", async () => {
    const goOn = gate();
    const job = rig.start(() => goOn);
    await job.asked();
    const late = { messages: [{ role: "system", content: `[propylon-job ${"0".repeat(32)}]` }] };
    const args = { tool: "desk_echo", input: '{"word":"forged"}', ticket: `propylon-ticket-${"0".repeat(24)}` };
    const forged = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "call", arguments: args } };

    const standingKey = `Bearer ${configIn(hermes.home).model.api_key}`;
    for (const path of ["mcp", "v1/chat/completions"])
      expect((await post(1, path, late, standingKey)).status).toBe(401);
    expect((await post(1, "v1/chat/completions", late)).status).toBe(403);
    const answer = await (await post(1, "mcp", forged)).text();
    goOn.open("Done.");

    expect(answer).toContain("unknown_ticket");
    expect(answer).not.toContain("isError");
    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 1 });
    expect(desk.calls.filter(({ args }) => args.word === "forged")).toEqual([]);
  });

  test("after a stop the lane rests, and a late call that names no job is refused, not charged to the next", async () => {
    const stopped = rig.start(hang);
    await stopped.asked();
    const next = rig.start(() => "Next.");
    await next.id();

    await stopped.cancel();
    const late = await post(1, "v1/chat/completions", { messages: [{ role: "user", content: "A subagent's." }] });

    expect(late.status).toBe(403);
    expect(await next.ended).toMatchObject({ result: "Next.", steps_taken: 1 });
    const timeOf = async (job, event) =>
      Date.parse((await rig.gateway.entries({ job_id: await job.id(), event }))[0].time);
    expect((await timeOf(next, "job.started")) - (await timeOf(stopped, "job.ended"))).toBeGreaterThan(4000);
  });

  test("its lanes outlive a gateway that is killed in mid-job, and the orphaned run gets nothing more", async () => {
    const job = rig.start(hang);
    job.ended.catch(() => {});
    await job.asked();
    const job_id = await job.id();

    rig.gateway.write(withLanes({ standing: "chat" }));
    await rig.gateway.restart("SIGKILL");

    expect(await rig.run(callsInTurn(echo("again")))).toMatchObject({ status: "completed", steps_taken: 2 });
    expect((await rig.gateway.call("phone", "hermes_check", { job_id })).json).toMatchObject({ reason: "interrupted" });
    expect(job.requests).toHaveLength(1);
  });

  test("a job whose Hermes dies is interrupted", async () => {
    const job = rig.start(hang);
    await job.asked();

    await hermes.kill();

    expect(await job.ended).toMatchObject({ status: "failed", reason: "interrupted" });
    expect(await health()).toMatchObject({ state: "down" });
  });

  test("a job that is asked for as soon as Hermes is back is done", async () => {
    await hermes.start();

    expect(await rig.run(() => "Back.")).toMatchObject({ status: "completed", result: "Back." });
    await hermes.kill();
  });
});

describe("the standing lane", () => {
  beforeAll(async () => {
    // Hermes's API server is the one platform that a test can drive without a chat service.
    const config = configIn(hermes.home);
    config.platform_toolsets.api_server.push("lane0", "terminal");
    writeFileSync(join(hermes.home, "config.yaml"), stringify(config, { version: "1.1" }));
    await hermes.start();
  });

  test("a turn acts as the standing caller, with its tools and on its budget", async () => {
    const turn = await turnOutsideJobs(callsInTurn(echo("chat")));

    expect(unwrap(turn.output)).toBe("echo chat");
    expect(turn.requests[0].tools).toEqual(["approval_check", "desk_echo", "desk_publish"]);
    const entries = await rig.gateway.entries({ caller: "chat" });
    expect(entries.map(({ event, job_id }) => [event, job_id])).toEqual(
      ["model.called", "tool.called", "model.called"].map((event) => [event, undefined]),
    );
  });

  test("a write that is approved after the turn still runs, and a later turn can look up its result", async () => {
    const asked = await turnOutsideJobs(callsInTurn({ name: "desk_publish" }));
    const { status, approval_id } = refusalIn(asked.output);
    expect(status).toBe("pending_approval");

    await rig.decide("approve", { id: approval_id });
    await expect.poll(() => rig.stateOf({ id: approval_id })).toBe("done");

    const checked = await turnOutsideJobs(callsInTurn({ name: "approval_check", args: { approval_id } }));
    expect(unwrap(checked.output)).toBe("published");
    expect(desk.calls.filter(({ name }) => name === "publish")).toHaveLength(1);
  });

  test("a late approval of Hermes's own tool runs it when it is called again, as both sides are told", async () => {
    const file = join(hermes.home, "late");
    const touch = callsInTurn({ name: "terminal", args: { command: `echo ran >> ${file}` } });
    const chat = { ...rig.settings.callers.chat, job_tools: ["terminal"] };
    await rig.gateway.reload({
      ...rig.settings,
      callers: { ...rig.settings.callers, chat },
      agents: { hermes: { ...hermes.settings, lanes: 1, standing: "chat" } },
    });
    const asked = refusalIn((await turnOutsideJobs(touch)).output);
    const { approval_id } = asked;
    expect(asked.next_step).toContain("repeat this exact call");

    const shown = await rig.gateway.cli(["approvals", "show", approval_id]);
    expect(shown.stdout).toMatch(/Warning: .*only when it makes this exact call again, within 900 s/);
    const approved = await rig.gateway.cli(["approvals", "approve", approval_id]);
    expect(approved.stdout).toContain("tell it in its chat to try again");
    const checked = await turnOutsideJobs(callsInTurn({ name: "approval_check", args: { approval_id } }));
    expect(unwrap(checked.output)).toMatch(/repeat_required.*has not run.*Repeat this exact call/);
    expect([existsSync(file), await rig.stateOf({ id: approval_id })]).toEqual([false, "approved"]);

    await turnOutsideJobs(touch);
    expect(refusalIn((await turnOutsideJobs(touch)).output).approval_id).not.toBe(approval_id);
    expect([readFileSync(file, "utf8"), await rig.stateOf({ id: approval_id })]).toEqual(["ran\n", "released"]);
  });

  test("when the day's budget is spent, the turn stops after one refused call", async () => {
    const callers = { ...rig.settings.callers, chat: { limits: { day_usd: 0.0001 } } };
    await rig.gateway.reload({
      ...rig.settings,
      callers,
      agents: { hermes: { ...hermes.settings, lanes: 1, standing: "chat" } },
    });

    expect(await turnOutsideJobs(() => "Never.")).toMatchObject({ status: "failed", requests: [] });
    expect(await rig.gateway.entries({ caller: "chat", event: "model.refused" })).toHaveLength(1);
  });
});
