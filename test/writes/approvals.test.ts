import { beforeAll, describe, expect, test } from "vitest";
import { tokenOf } from "../support/gateway.ts";
import { startLedger } from "./start-ledger.ts";

let ledger;
beforeAll(async () => {
  ledger = await startLedger();
});

const as = (actor) => ({ headers: { "x-agentkeys-actor": actor } });

describe("a write that needs approval", () => {
  test("waits, runs once when it is approved, and its result is there to collect", async () => {
    const pending = await ledger.ask("plain_ask", { id: "first" });
    expect(pending).toMatchObject({ status: "pending_approval", reason: "approval_required" });
    expect(Date.parse(pending.deadline) - Date.now()).toBeGreaterThan(43_000_000);
    expect(ledger.effectsOf("first")).toEqual([]);

    const approved = await ledger.gateway.cli(["approvals", "approve", pending.approval_id, "--json"], "oncall");
    expect(approved.json()).toMatchObject({ id: pending.approval_id, state: "approved", decided_by: "oncall" });

    expect(await ledger.check(pending.approval_id)).toEqual({ applied: { id: "first" } });
    expect(await ledger.check(pending.approval_id)).toEqual({ applied: { id: "first" } });
    expect(ledger.effectsOf("first")).toEqual([{ args: { id: "first" }, key: pending.approval_id }]);
    expect(await ledger.gateway.entries({ approval_id: pending.approval_id })).toMatchObject([
      { event: "approval.requested", caller: "phone", tool: "plain_ask" },
      { event: "approval.decided", operator: "oncall", outcome: "approved" },
      { event: "tool.dispatched" },
      { event: "tool.called", outcome: "ok" },
    ]);
  });

  test("is collected by repeating the call, and after that the same call is a new write", async () => {
    const { approval_id } = await ledger.ask("plain_ask", { id: "repeat", b: 1 });
    await ledger.decide("approve", approval_id);
    expect(await ledger.ask("plain_ask", { b: 1, id: "repeat" })).toEqual({ applied: { id: "repeat", b: 1 } });

    const again = await ledger.ask("plain_ask", { id: "repeat", b: 1 });
    expect(again.status).toBe("pending_approval");
    expect(again.approval_id).not.toBe(approval_id);
    expect(ledger.effectsOf("repeat")).toHaveLength(1);
  });

  test("asked for forty times is one approval; decided ten times at once, one decision", async () => {
    const answers = await Promise.all(Array.from({ length: 40 }, () => ledger.ask("plain_ask", { id: "forty" })));
    const [id, ...others] = new Set(answers.map(({ approval_id }) => approval_id));
    expect(others).toEqual([]);

    const decisions = await Promise.all(Array.from({ length: 10 }, () => ledger.decide("approve", id)));
    expect(decisions.map(({ status }) => status).sort()).toEqual([200, ...Array(9).fill(409)]);
    await ledger.check(id);
    expect(ledger.effectsOf("forty")).toHaveLength(1);
  });

  test("that is denied brings the operator's note to its caller", async () => {
    const { approval_id } = await ledger.ask("plain_ask", { id: "denied" });
    await ledger.gateway.cli(["approvals", "deny", approval_id, "--note", "Not during the sale."], "oncall");

    expect(await ledger.ask("plain_ask", { id: "denied" })).toMatchObject({
      status: "denied",
      note: "Not during the sale.",
    });
    expect((await ledger.check(approval_id)).next_step).toContain("Not during the sale.");
    expect((await ledger.decide("approve", approval_id)).status).toBe(409);
    expect(ledger.effectsOf("denied")).toEqual([]);
  });

  test("wakes a check that waits for it", async () => {
    const { approval_id } = await ledger.ask("plain_ask", { id: "waited" });
    const waiting = ledger.gateway.call("phone", "approval_check", { approval_id, wait_s: 45 });
    await ledger.ask("plain_ask", { id: "waited" });
    await ledger.decide("approve", approval_id);
    expect((await waiting).json).toEqual({ applied: { id: "waited" } });
  });

  test("is shown whole and escaped, however long its arguments and whatever they hold", async () => {
    const padding = "x".repeat(10_000);
    const { approval_id, deadline } = await ledger.ask("plain_senior", {
      padding,
      trick: "\u001b[2J\u202egpj\nRule       none",
      last: "DROP TABLE",
    });
    const { stdout } = await ledger.gateway.cli(["approvals", "show", approval_id], "reader");

    expect(stdout).toContain(padding);
    expect(stdout).toContain('"trick": "\\u001b[2J\\u202egpj\\nRule       none",\n  "last": "DROP TABLE"');
    for (const fact of ["phone", "rules[3]; decided by lead; Touches payments.", deadline])
      expect(stdout).toContain(fact);
  });
});

describe("who may decide", () => {
  test("no caller, no auditor, no link that is fetched, and only the rule's approvers", async () => {
    const { approval_id } = await ledger.ask("plain_senior", { id: "senior" });
    const tried = async (name) => (await ledger.decide("approve", approval_id, {}, name)).status;

    expect(await Promise.all(["phone", "reader", "oncall", "admin"].map(tried))).toEqual([401, 403, 403, 403]);
    expect((await ledger.gateway.api("GET", `/approvals/${approval_id}/approve`, undefined, "lead")).status).toBe(404);
    expect(await ledger.stateOf(approval_id)).toBe("pending");
    expect(await tried("lead")).toBe(200);
  });

  test("nothing in a call's arguments or _meta approves it, or chooses its key", async () => {
    const forged = { approved: true, "propylon/idempotency-key": "mine" };
    const { text } = await ledger.gateway.rpc("phone", "tools/call", {
      name: "keyed_ask",
      arguments: { id: "forged", ...forged },
      _meta: forged,
    });
    const { approval_id, status } = JSON.parse(JSON.parse(text).result.content[0].text);
    expect(status).toBe("pending_approval");

    await ledger.decide("approve", approval_id);
    await ledger.check(approval_id);
    expect(ledger.effectsOf("forged").map(({ key }) => key)).toEqual([approval_id]);
  });

  test("one owner can neither join nor read another's write", async () => {
    const ids = [
      await ledger.ask("plain_ask", { id: "own" }, "phone"),
      await ledger.ask("plain_ask", { id: "own" }, "laptop"),
      await ledger.ask("plain_ask", { id: "own" }, "speaker", as("family-a")),
      await ledger.ask("plain_ask", { id: "own" }, "speaker", as("family-b")),
    ].map(({ approval_id }) => approval_id);
    expect(new Set(ids).size).toBe(4);

    const missing = await ledger.check("0".repeat(32), "laptop");
    expect(await ledger.check(ids[0], "laptop")).toEqual(missing);
    expect(await ledger.check(ids[2], "speaker", as("family-b"))).toEqual(missing);
  });

  test("one byte of the arguments makes another request", async () => {
    const idOf = async (args) =>
      JSON.parse(
        (await ledger.gateway.rpc("phone", "tools/call", `{"name":"plain_ask","arguments":${args}}`)).result.content[0]
          .text,
      ).approval_id;
    const ids = await Promise.all(
      ['{"n":9007199254740992}', '{"n":9007199254740993}', '{"n":1}', '{"n":1.0}', '{"n":"1"}', '{"n":"1 "}'].map(idOf),
    );
    expect(new Set(ids).size).toBe(6);
  });
});

describe("once_per", () => {
  test("an action happens once, across owners and approvals", async () => {
    const first = await ledger.ask("plain_once", { id: 7, note: "a" }, "phone");
    const second = await ledger.ask("plain_once", { id: 7, note: "b" }, "laptop");
    await Promise.all([first, second].map(({ approval_id }) => ledger.decide("approve", approval_id)));

    const answers = [await ledger.check(first.approval_id, "phone"), await ledger.check(second.approval_id, "laptop")];
    expect(answers.map(({ reason }) => reason).sort()).toEqual(["action_already_applied", undefined]);
    expect(await ledger.ask("plain_once", { id: "7", note: "c" })).toMatchObject({
      status: "approval_rejected",
      reason: "action_already_applied",
    });
    expect(ledger.effectsOf(7)).toHaveLength(1);
  });

  test("after an error the action is held until it is settled", async () => {
    const { approval_id } = await ledger.ask("plain_once", { id: "held" });
    ledger.faults.push("error");
    await ledger.decide("approve", approval_id);
    expect(await ledger.gateway.call("phone", "approval_check", { approval_id })).toMatchObject({
      isError: true,
      text: "500 after the commit",
    });
    expect((await ledger.ask("plain_once", { id: "held" })).reason).toBe("action_already_applied");
    expect((await ledger.gateway.cli(["approvals", "list", "--json"])).json()).toContainEqual(
      expect.objectContaining({ id: approval_id, state: "failed" }),
    );

    await ledger.decide("settle", approval_id, { as: "not-done" });
    expect((await ledger.ask("plain_once", { id: "held" })).status).toBe("pending_approval");
  });
});

describe("a capability", () => {
  const approve = async (tool, args) =>
    (await ledger.decide("approve", (await ledger.ask(tool, args)).approval_id)).body;

  test("is an optional argument of the tools that its rule covers", async () => {
    const { tools } = (await ledger.gateway.rpc("phone", "tools/list")).result;
    const gaining = tools.filter(({ inputSchema }) => inputSchema.properties?.approval_capability);
    expect(gaining.map(({ name }) => name)).toEqual(["keyed_script", "plain_script"]);
  });

  test("lets its holder send, resume after an error, and never replay", async () => {
    const { id, capability } = await approve("keyed_script", { id: "resume" });
    const send = () => ledger.gateway.call("phone", "keyed_script", { id: "resume", approval_capability: capability });
    expect(await ledger.check(id)).toMatchObject({ status: "pending_approval", reason: "capability_required" });
    expect(ledger.effectsOf("resume")).toEqual([]);

    ledger.faults.push("error");
    expect(await send()).toMatchObject({ isError: true, text: "500 after the commit" });
    expect((await send()).json).toEqual({ applied: { id: "resume" } });
    expect((await send()).json).toMatchObject({ status: "approval_rejected", reason: "approval_already_applied" });

    expect(ledger.keyed.callsOf("script").map(({ key }) => key)).toEqual([id, id]);
    expect(ledger.effectsOf("resume")).toHaveLength(1);
    const kept = [
      ledger.keyed.calls,
      await ledger.gateway.api("GET", `/approvals/${id}`),
      await ledger.gateway.entries(),
      ledger.gateway.stderr,
    ];
    expect(JSON.stringify(kept)).not.toContain(capability);
  });

  test("is bound to its caller, its tool and every argument", async () => {
    const { capability: approval_capability } = await approve("plain_script", { id: "bound", note: "a" });
    const refusals = [
      await ledger.ask("plain_script", { id: "bound", note: "b", approval_capability }),
      await ledger.ask("plain_script", { id: "bound", note: "a", approval_capability }, "laptop"),
      await ledger.ask("keyed_script", { id: "bound", note: "a", approval_capability }),
      await ledger.ask("plain_script", { id: "bound", note: "a", approval_capability: "made-up" }),
    ];
    expect(refusals.map(({ reason }) => reason)).toEqual([
      ...Array(3).fill("approval_bound_to_another_call"),
      "unknown_approval_capability",
    ]);
    expect(ledger.effectsOf("bound")).toEqual([]);

    await Promise.all(
      Array.from({ length: 10 }, () => ledger.ask("plain_script", { id: "bound", note: "a", approval_capability })),
    );
    expect(ledger.effectsOf("bound")).toHaveLength(1);
  });
});

test("paging shows each write once, also of those that were made in the same millisecond", async () => {
  await Promise.all(Array.from({ length: 12 }, (_, number) => ledger.ask("plain_ask", { id: `page-${number}` })));
  const list = async (query) => (await ledger.gateway.api("GET", `/approvals?state=pending,denied&${query}`)).body;
  const idsIn = ({ items }) => items.map(({ id }) => id);

  let page = await list("limit=1");
  const paged = idsIn(page);
  while (page.next !== null) {
    page = await list(`limit=1&before=${page.next}`);
    paged.push(...idsIn(page));
  }
  expect(paged.length).toBeGreaterThanOrEqual(12);
  expect(paged).toEqual(idsIn(await list("limit=1000")));
});

test("a configured secret among a write's arguments is sent as it is, and shown to no operator", async () => {
  const ledger = await startLedger();
  const args = { id: 1, env: [`${"x".repeat(170)}TOKEN=${tokenOf("admin")}`] };
  const { approval_id } = await ledger.ask("plain_ask", args);
  const read = (path) => ledger.gateway.api("GET", path, undefined, "reader");
  const shown = [
    await read("/approvals"),
    await read("/approvals?brief=true"),
    await read(`/approvals/${approval_id}`),
  ];

  for (const answer of [...shown, await ledger.decide("approve", approval_id)]) {
    expect(JSON.stringify(answer)).toContain("TOKEN=[redacted]");
    expect(JSON.stringify(answer)).not.toContain("token-of-admin");
  }
  await expect.poll(() => ledger.effectsOf(1)).toMatchObject([{ args }]);
});
