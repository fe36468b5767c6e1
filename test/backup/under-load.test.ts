import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { verifyLogOf, verifyText } from "../audit/sample.ts";
import { startGateway } from "../support/gateway.ts";
import { scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

test("a backup taken under load restores on another machine, whole and frozen, and repeats no write", async () => {
  const gate = deferred();
  const bank = await startUpstream({
    pay: () => "paid",
    pay_slowly: () => gate.promise,
    balance: readTool(() => "100"),
  });
  const post = await startUpstream({ send: () => "sent" });
  const settings = {
    // Even a server that honours our key may have forgotten it by the time of a restore.
    servers: { bank: { ...bank.entry, idempotency: "meta" }, post: post.entry },
    callers: { app: { tools: ["*"], limits: { calls_per_minute: 1_000_000 } } },
    rules: [{ tools: ["bank_*"], then: "allow" }],
  };
  const old = await startGateway(settings);
  const { token } = (await old.api("POST", "/tokens", { caller: "app" })).body;
  const withToken = { headers: { authorization: `Bearer ${token}` } };
  expect(await old.call("app", "bank_balance", {}, withToken)).toMatchObject({ text: "100" });

  // At the moment of the backup one write is in flight, one is approved and unsent, and four clients keep paying.
  const inFlight = old.call("app", "bank_pay_slowly");
  await expect.poll(() => bank.callsOf("pay_slowly")).toHaveLength(1);
  const { approval_id: unsent } = (await old.call("app", "post_send")).json;
  await post.stop();
  await old.api("POST", `/approvals/${unsent}/approve`);
  const file = join(scratchFolder(), "backup.gz");
  let [paying, payments] = [true, 0];
  const load = [1, 2, 3, 4].map(async () => {
    while (paying) await old.call("app", "bank_pay", { number: payments++ });
  });
  await expect.poll(() => payments).toBeGreaterThan(10);
  const saved = (await old.cli(["backup", file, "--json"])).json();
  paying = false;

  gate.resolve("paid");
  await post.start();
  await Promise.all([inFlight, ...load]);
  await expect.poll(() => post.calls).toHaveLength(1);
  const history = await old.entries();
  const head = (await old.api("GET", `/audit/checkpoint?size=${saved.entries}`)).body;
  const oldKey = (await old.api("GET", "/audit")).body.key;
  await old.stop();
  const paid = bank.calls.length;

  const restored = await startGateway(settings, { start: false });
  expect((await restored.cli(["restore", file, "--json"])).json()).toMatchObject({ state: "restored", replaced: null });
  await restored.start();

  const entries = await restored.entries();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(entries.slice(0, saved.entries)).toEqual(history.slice(0, saved.entries));
  expect(entries[saved.entries]).toMatchObject({
    event: "gateway.restored",
    previous_origin: head.id,
    previous_root: head.root,
    origin: expect.stringContaining(`/after/${saved.entries}-`),
  });
  expect(await verifyLogOf(restored)).toMatchObject({ unsigned: 0 });
  const exported = (await restored.api("GET", "/audit/export")).body;
  expect(await verifyText(exported, oldKey, head.note)).toMatchObject({ entries: saved.entries });
  expect((await restored.rpc("app", "tools/list", {}, withToken)).status).toBe(401);
  expect((await restored.call("app", "bank_pay", { number: "new" })).json).toMatchObject({ reason: "frozen" });

  await restored.api("POST", "/unfreeze");
  for (const tool of ["bank_pay_slowly", "post_send"])
    expect((await restored.call("app", tool)).json).toMatchObject({ status: "outcome_unknown" });
  await restored.call("app", "bank_pay", { number: "new" });
  expect((await restored.api("GET", "/approvals?state=approved,dispatching")).body.items).toEqual([]);
  expect(bank.calls.slice(paid).map(({ args }) => args)).toEqual([{ number: "new" }]);
  expect(post.calls).toHaveLength(1);
});
