// When the same call is a retry, when it is a new write, and what its caller and its approver are told.
import { expect, test } from "vitest";
import { gate } from "../hermes/rig.ts";
import { settableClock, startGateway, tokenOf } from "../support/gateway.ts";
import { startUpstream } from "../support/upstream.ts";
import { startLedger } from "./start-ledger.ts";

const HOUR = 3_600_000;

async function startLater(more = {}) {
  const clock = settableClock();
  const ledger = await startLedger(more, clock.options);
  /** Asks, has it approved, and never collects the result. */
  async function abandon(tool, args, state = "done") {
    const { approval_id } = await ledger.ask(tool, args);
    await ledger.decide("approve", approval_id);
    await expect.poll(() => ledger.stateOf(approval_id)).toBe(state);
    return approval_id;
  }
  const viewOf = async (id) => (await ledger.gateway.api("GET", `/approvals/${id}`)).body;
  return { ...ledger, clock, abandon, viewOf };
}

test("a result that nobody collected is given to a retry, which is told when it ran", async () => {
  const { gateway, abandon, effects } = await startLater();
  const before = Date.now();
  const id = await abandon("plain_ask", { s: "web" });

  const { json, _meta } = await gateway.call("phone", "plain_ask", { s: "web" });

  expect(json).toEqual({ applied: { s: "web" } });
  expect(_meta["propylon/replayed"].approval_id).toBe(id);
  expect(Date.parse(_meta["propylon/replayed"].ran_at)).toBeGreaterThanOrEqual(before);
  expect(effects).toHaveLength(1);
  expect((await gateway.call("phone", "plain_allowed", {}))._meta).toBeUndefined();
});

test("past retry_seconds the same call is a new write, and its approver is told that it ran before", async () => {
  const { gateway, clock, ask, abandon, decide, viewOf, effects } = await startLater();
  const first = await abandon("plain_ask", { s: "web" });
  const denied = (await ask("plain_ask", { s: "db" })).approval_id;
  await decide("deny", denied);
  clock.set(HOUR);

  const again = await ask("plain_ask", { s: "web" });
  const other = await ask("plain_ask", { s: "db" });

  expect([again.status, other.status]).toEqual(["pending_approval", "pending_approval"]);
  expect((await viewOf(again.approval_id)).warnings).toEqual([
    { code: "ran_recently", text: expect.stringContaining(first) },
  ]);
  expect((await gateway.cli(["approvals", "show", again.approval_id])).stdout).toContain("The same call already ran");
  expect((await viewOf(other.approval_id)).warnings).toEqual([]);
  await decide("approve", again.approval_id);
  await expect.poll(() => effects).toHaveLength(2);
});

test("an unknown outcome and a once_per action never lapse", async () => {
  const { clock, ask, abandon, faults, effects } = await startLater();
  await abandon("plain_once", { id: 1 });
  faults.push("drop");
  await abandon("plain_ask", { id: 2 }, "unknown");
  clock.set(24 * HOUR);

  expect(await ask("plain_ask", { id: 2 })).toMatchObject({ status: "outcome_unknown" });
  expect(await ask("plain_once", { id: 1 })).toEqual({ applied: { id: 1 } });
  expect(await ask("plain_once", { id: 1 })).toMatchObject({ reason: "action_already_applied" });
  expect(effects).toHaveLength(2);
});

test("a write that was asked for before the clock was set back is sent once it is approved", async () => {
  const { clock, ask, decide, effects } = await startLater();
  const { approval_id } = await ask("plain_ask", {});
  clock.set(-HOUR);
  await decide("approve", approval_id);
  await expect.poll(() => effects).toHaveLength(1);
});

test("an allowed write that outlasts wait_seconds answers with its id, and the repeat joins it", async () => {
  const { ask, check, faults, effects } = await startLedger({
    callers: { phone: { tools: ["*"], limits: { wait_seconds: 1 } } },
  });
  const slow = gate();
  faults.push(() => slow);

  const first = await ask("plain_allowed", { id: 1 });
  const repeat = await ask("plain_allowed", { id: 1 });
  slow.open();

  expect(first).toMatchObject({ status: "pending_approval", reason: "sending", approval_id: effects[0].key });
  expect(repeat.approval_id).toBe(first.approval_id);
  await expect.poll(() => check(first.approval_id)).toEqual({ applied: { id: 1 } });
  expect(effects).toHaveLength(1);
});

test("a settler's note stands beside the approver's", async () => {
  const { ask, decide, faults, stateOf } = await startLedger();
  faults.push("drop");
  const { approval_id } = await ask("plain_ask", {});
  await decide("approve", approval_id, { note: "Go ahead." });
  await expect.poll(() => stateOf(approval_id)).toBe("unknown");

  const { body } = await decide("settle", approval_id, { as: "done", note: "I looked." }, "lead");

  expect(body).toMatchObject({ decided_by: "oncall", note: "Go ahead.", settled_by: "lead", settle_note: "I looked." });
});

test("an approver is told when a secret of the gateway's, or the placeholder for one, would be sent", async () => {
  const { ask, viewOf } = await startLater();
  const shown = async (args) => viewOf((await ask("plain_ask", args)).approval_id);

  for (const args of [
    { text: `KEY=${tokenOf("admin")}` },
    { [tokenOf("admin")]: 1 },
    { blob: btoa(`KEY=${tokenOf("admin")}`) },
  ]) {
    const view = await shown(args);
    expect(view.warnings).toMatchObject([{ code: "sends_secret" }]);
    expect(JSON.stringify(view)).not.toContain(tokenOf("admin"));
  }
  const encoded = ["", "a", "ab"].map((lead) => btoa(`${lead}[redacted]******`));
  for (const text of ["KEY=[redacted]", '{"png":"[970 bytes, not shown]"}', ...encoded])
    expect((await shown({ text })).warnings).toMatchObject([{ code: "sends_placeholder" }]);
});

async function startShop(once_per, server = {}) {
  const inputSchema = { type: "object", properties: { order_id: { type: "string" } } };
  const shop = await startUpstream({ refund: { run: () => "Refunded.", inputSchema }, free: () => "Done." });
  const settingsWith = (more) => ({
    servers: { shop: { ...shop.entry, ...more } },
    callers: { phone: { tools: ["*"] } },
    rules: [{ tools: ["*_refund", "*_free", "agentkeys_memory_put"], then: "allow", once_per }],
  });
  return { shop, settingsWith, gateway: await startGateway(settingsWith(server)) };
}

test("a once_per name that the tool lacks refuses its calls for that reason, and fails check", async () => {
  const { shop, gateway } = await startShop(["orderId"]);

  for (const tool of ["shop_refund", "shop_free"]) {
    expect((await gateway.call("phone", tool, { order_id: "1" })).json).toMatchObject({
      status: "denied",
      reason: "once_per_error",
      next_step: expect.stringContaining("once_per names orderId"),
    });
  }
  const { code, stdout } = await gateway.cli(["check"]);

  expect(shop.calls).toEqual([]);
  expect(code).toBe(2);
  expect(stdout).toMatch(/FAIL servers.shop: rules\[0\].once_per names orderId, .* shop_refund \(it has order_id\)/);
  expect(stdout).toMatch(/FAIL gateway: .*no argument of agentkeys_memory_put/);
});

test("a once_per action is not started afresh by a new prefix, nor taken by a call that names none", async () => {
  const { shop, gateway, settingsWith } = await startShop(["order_id"]);
  expect((await gateway.call("phone", "shop_refund", {})).json).toMatchObject({ reason: "once_per_error" });
  await gateway.call("phone", "shop_refund", { order_id: "1" });

  await gateway.reload(settingsWith({ prefix: "store_" }));

  const refund = async (order_id) => (await gateway.call("phone", "store_refund", { order_id })).text;
  await expect.poll(() => refund("1")).toContain("action_already_applied");
  expect(await refund("2")).toBe("Refunded.");
  expect(shop.calls).toHaveLength(2);
});

test("a server that takes another's old prefix does not take its once_per actions", async () => {
  const { shop, gateway, settingsWith } = await startShop(["order_id"]);
  await gateway.call("phone", "shop_refund", { order_id: "1" });
  const settings = settingsWith({ prefix: "staging_" });

  await gateway.reload({ ...settings, servers: { ...settings.servers, live: { ...shop.entry, prefix: "shop_" } } });

  await expect.poll(async () => (await gateway.call("phone", "shop_refund", { order_id: "1" })).text).toBe("Refunded.");
  await expect
    .poll(async () => (await gateway.call("phone", "staging_refund", { order_id: "1" })).text)
    .toContain("action_already_applied");
});

test("a write whose outcome is unknown is not sent again when its server's address changes", async () => {
  const { gateway, settings, ask, effects, faults } = await startLedger();
  faults.push("drop");
  const first = await ask("plain_allowed", { id: 1 });
  const plain = { ...settings.servers.plain, url: `${settings.servers.plain.url}?token=Sunflower&page=Sunflowers` };
  await gateway.reload({ ...settings, servers: { ...settings.servers, plain } });
  const address = async () => {
    const { approval_id } = await ask("plain_ask", {});
    return (await gateway.api("GET", `/approvals/${approval_id}`)).body.address;
  };
  await expect.poll(address).toBe(`${settings.servers.plain.url}?token=[redacted]&page=Sunflowers`);

  expect(await ask("plain_allowed", { id: 1 })).toMatchObject({
    status: "outcome_unknown",
    approval_id: first.approval_id,
  });
  expect(effects).toHaveLength(1);
});

test("an approval does not carry over to its server under other credentials", async () => {
  const { gateway, settings, ask, decide, check, effects } = await startLedger();
  const { approval_id } = await ask("plain_ask", {});
  const plain = { ...settings.servers.plain, headers: { "X-Account": "live" } };
  await gateway.reload({ ...settings, servers: { ...settings.servers, plain } });

  await decide("approve", approval_id);

  await expect.poll(() => check(approval_id)).toMatchObject({ reason: "tool_changed" });
  expect(effects).toEqual([]);
});
