import { beforeAll, describe, expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { startUpstream } from "../support/upstream.ts";
import { startLedger } from "./start-ledger.ts";

describe("when the server or the client fails", () => {
  let ledger;
  beforeAll(async () => {
    ledger = await startLedger();
  });

  test("a lost answer is resent under the same key where the key is honoured", async () => {
    ledger.faults.push("drop", "error");
    expect(await ledger.ask("keyed_allowed", { id: "resent" })).toEqual({ applied: { id: "resent" } });
    expect(new Set(ledger.keyed.callsOf("allowed").map(({ key }) => key)).size).toBe(1);
    expect(ledger.keyed.callsOf("allowed")).toHaveLength(3);
    expect(ledger.effectsOf("resent")).toHaveLength(1);
  });

  test("resends are bounded, and errors after a lost answer do not make it a failure", async () => {
    ledger.faults.push("drop", "drop", "error", "error");
    const unknown = await ledger.ask("keyed_allowed", { id: "bounded" });
    expect(unknown).toMatchObject({ status: "outcome_unknown", reason: "answer_lost" });
    expect(await ledger.ask("keyed_allowed", { id: "bounded" })).toEqual(unknown);
    expect(ledger.keyed.calls.filter(({ args }) => args.id === "bounded")).toHaveLength(4);
  });

  test.each([
    ["not-done", { applied: { id: "not-done" } }, 2],
    ["done", expect.objectContaining({ reason: "action_already_applied" }), 1],
  ])(
    "a write cut off in flight is never resent, and is refused until it is settled as %s",
    async (id, afterwards, effects) => {
      ledger.faults.push("drop");
      const unknown = await ledger.ask("plain_allowed", { id });
      expect(unknown.status).toBe("outcome_unknown");
      expect(await ledger.ask("plain_allowed", { id })).toEqual(unknown);
      expect(ledger.effectsOf(id)).toHaveLength(1);

      expect((await ledger.gateway.cli(["approvals", "settle", unknown.approval_id, "--as", id], "oncall")).code).toBe(
        0,
      );
      expect(await ledger.ask("plain_allowed", { id })).toEqual(afterwards);
      expect(ledger.effectsOf(id)).toHaveLength(effects);
      expect((await ledger.decide("settle", unknown.approval_id, { as: "done" })).status).toBe(409);
    },
  );

  test("a client that gives up and sends the same write twice more gets one write and its result", async () => {
    const slow = deferred();
    ledger.faults.push(() => slow.promise);
    const gaveUp = new AbortController();
    const abandoned = [
      ledger.ask("plain_allowed", { id: "thrice" }, "phone", gaveUp),
      ledger.ask("plain_allowed", { id: "thrice" }, "phone", gaveUp),
    ];
    await expect.poll(() => ledger.effectsOf("thrice")).toHaveLength(1);
    gaveUp.abort();
    await Promise.allSettled(abandoned);
    // A round trip, so that the gateway has seen them leave.
    const [{ key }] = ledger.effectsOf("thrice");
    expect(await ledger.stateOf(key)).toBe("dispatching");
    slow.resolve();
    await expect.poll(() => ledger.stateOf(key)).toBe("done");

    expect(await ledger.ask("plain_allowed", { id: "thrice" })).toEqual({ applied: { id: "thrice" } });
    expect(ledger.plain.calls.filter(({ args }) => args.id === "thrice")).toMatchObject([{ cancelled: false }]);
  });

  test("while its server is down, an allowed write is unavailable for good and an approved one waits", async () => {
    const { approval_id } = await ledger.ask("plain_ask", { id: "waits" });
    await ledger.plain.stop();
    await expect.poll(async () => (await ledger.gateway.entries({ event: "server.down" })).length).toBeGreaterThan(0);
    expect((await ledger.ask("plain_allowed", { id: "never" })).status).toBe("unavailable");
    await ledger.decide("approve", approval_id);
    expect(await ledger.check(approval_id)).toMatchObject({ status: "pending_approval", state: "approved" });

    await ledger.plain.start();
    await expect.poll(() => ledger.stateOf(approval_id)).toBe("done");
    expect([ledger.effectsOf("waits").length, ledger.effectsOf("never").length]).toEqual([1, 0]);
  });

  test("a freeze stops every write, survives a kill, and uses up no approval", async () => {
    const { approval_id } = await ledger.ask("plain_ask", { id: "frozen" });
    expect((await ledger.gateway.cli(["freeze", "--json"], "oncall")).json().state).toBe("frozen");
    await ledger.gateway.restart("SIGKILL");

    expect(await ledger.ask("plain_allowed", { id: "frozen" })).toMatchObject({ status: "denied", reason: "frozen" });
    await ledger.decide("approve", approval_id);
    expect(await ledger.check(approval_id)).toMatchObject({ status: "pending_approval", state: "approved" });
    expect((await ledger.gateway.cli(["unfreeze"], "oncall")).code).toBe(1);
    expect(ledger.effectsOf("frozen")).toEqual([]);

    await ledger.gateway.cli(["unfreeze"]);
    expect(await ledger.check(approval_id)).toEqual({ applied: { id: "frozen" } });
    expect(ledger.effectsOf("frozen")).toHaveLength(1);
  });

  test("a freeze also stops a write that was already waiting for its server to restart", async () => {
    const greeted = deferred();
    const hello = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "slow" } };
    let greetings = 0;
    const initialize = () => (greetings++ === 0 ? hello : greeted.promise);
    const slow = await startUpstream({ allowed: () => "Written." }, { methods: { initialize } });
    await ledger.gateway.reload({ ...ledger.settings, servers: { slow: slow.entry } });
    await expect.poll(async () => (await ledger.gateway.call("phone", "slow_allowed")).text).toBe("Written.");

    slow.forgetSessions();
    const answer = ledger.ask("slow_allowed", { id: "late" });
    await expect.poll(() => greetings).toBe(2);
    await ledger.gateway.api("POST", "/freeze", {});
    greeted.resolve(hello);

    expect(await answer).toMatchObject({ status: "unavailable", reason: "frozen" });
    expect(slow.calls).toHaveLength(1);
    await ledger.gateway.api("POST", "/unfreeze");
    await ledger.gateway.reload(ledger.settings);
  });

  test("on SIGTERM a write that has been sent is finished and answered", async () => {
    const slow = deferred();
    ledger.faults.push(() => slow.promise);
    const answer = ledger.ask("plain_allowed", { id: "last" });
    await expect.poll(() => ledger.effectsOf("last")).toHaveLength(1);
    const stopped = ledger.gateway.stop();
    await expect.poll(async () => (await fetch(`${ledger.gateway.agentUrl}/readyz`)).status).toBe(503);
    slow.resolve();

    expect(await answer).toEqual({ applied: { id: "last" } });
    await stopped;
    expect(ledger.gateway.process.exitCode).toBe(0);
  });
});

describe("an approval covers one exact call, under today's settings", () => {
  let ledger;
  beforeAll(async () => {
    ledger = await startLedger();
  });

  const CHANGES = {
    "the server's address": ({ settings, keyed }) => ({ servers: { ...settings.servers, plain: keyed.entry } }),
    "the caller's scope": () => ({ callers: { phone: { tools: [] } } }),
    "a rule that denies": () => ({ rules: [{ then: "deny" }] }),
    "a rule that names other approvers": () => ({ rules: [{ then: "approve", approvers: ["lead"] }] }),
  };

  test.each(Object.keys(CHANGES))("a change of %s withdraws it", async (id) => {
    await ledger.gateway.reload(ledger.settings);
    const { approval_id } = await ledger.ask("plain_ask", { id });
    await ledger.gateway.reload({ ...ledger.settings, ...CHANGES[id](ledger) });
    await ledger.decide("approve", approval_id);

    expect((await ledger.check(approval_id)).next_step).toContain("was not sent");
    expect(await ledger.stateOf(approval_id)).toBe("withdrawn");
    expect(ledger.effectsOf(id)).toEqual([]);
  });

  test("so does a change of the tool's definition", async () => {
    await ledger.gateway.reload(ledger.settings);
    const { approval_id } = await ledger.ask("keyed_ask", { id: "redefined" });
    const tools = ledger.tools(true);
    ledger.keyed.setTools({ ...tools, ask: { run: tools.ask, description: "Now it also deletes." } });
    await expect.poll(() => ledger.gateway.entries({ event: "tool.held" })).toHaveLength(1);
    await ledger.gateway.cli(["tools", "accept", "keyed_ask"]);
    await ledger.decide("approve", approval_id);

    expect(await ledger.check(approval_id)).toMatchObject({ status: "approval_rejected", reason: "tool_changed" });
    expect(ledger.effectsOf("redefined")).toEqual([]);
  });

  test("each of its two clocks can run out", async () => {
    await ledger.gateway.reload({ ...ledger.settings, approvals: { decide_seconds: 0.2 } });
    const undecided = await ledger.ask("plain_ask", { id: "late" });
    await expect.poll(() => ledger.stateOf(undecided.approval_id)).toBe("expired");
    expect((await ledger.decide("approve", undecided.approval_id)).status).toBe(409);
    expect(await ledger.check(undecided.approval_id)).toMatchObject({
      status: "approval_rejected",
      reason: "approval_expired",
    });

    await ledger.gateway.reload({ ...ledger.settings, approvals: { use_seconds: 0.2 } });
    const { id, capability } = (
      await ledger.decide("approve", (await ledger.ask("plain_script", { id: "late" })).approval_id)
    ).body;
    await expect.poll(() => ledger.stateOf(id)).toBe("expired");
    expect((await ledger.ask("plain_script", { id: "late", approval_capability: capability })).reason).toBe(
      "approval_expired",
    );
    expect(ledger.effectsOf("late")).toEqual([]);
  });

  test("a caller with too many open requests is refused, and no other is", async () => {
    await ledger.gateway.reload({ ...ledger.settings, limits: { open_approvals: 2 } });
    const answers = await Promise.all([1, 2, 3].map((id) => ledger.ask("plain_ask", { id }, "laptop")));
    expect(answers.map(({ reason }) => reason).sort()).toEqual([
      "approval_required",
      "approval_required",
      "open_approvals",
    ]);
    expect((await ledger.ask("plain_ask", { id: 3 }, "phone")).status).toBe("pending_approval");
  });
});
