import { expect, test } from "vitest";
import { settableClock, startGateway, tokenOf } from "../support/gateway.ts";
import { startUpstream } from "../support/upstream.ts";

const HOUR = 3_600_000;
const inputSchema = { type: "object", properties: { path: {}, content: {}, mode: {} } };
const SAVE = { run: () => "Saved.", description: "Saves a file.", inputSchema };

async function start(more = {}, options = {}) {
  const files = await startUpstream({ save: SAVE });
  const settings = {
    servers: { files: files.entry },
    callers: { me: { tools: ["*"] }, other: { tools: ["*"] } },
    operators: { ann: { role: "approver" }, boss: { role: "admin" } },
    ...more,
  };
  const gateway = await startGateway(settings, options);
  const save = (path, args = {}, caller = "me") => gateway.call(caller, "files_save", { path, content: path, ...args });
  const ask = async (...how) => (await save(...how)).json.approval_id;
  const approve = (id, body = {}, as = "boss") => gateway.api("POST", `/approvals/${id}/approve`, body, as);
  const saved = () => files.calls.map(({ args }) => args.path);
  const asks = async (...how) => (await save(...how)).json?.reason === "approval_required";
  async function allow(body = { for: "always" }) {
    const { allowance } = (await approve(await ask("/notes/first"), body)).body;
    await expect.poll(saved).toEqual(["/notes/first"]);
    return allowance;
  }
  return { gateway, files, settings, save, ask, approve, saved, asks, allow };
}

test("an allowance approves its owner's later calls of that kind, each on record, and no others", async () => {
  const { gateway, save, ask, saved, asks } = await start();
  const [first, waiting] = [await ask("/notes/1"), await ask("/notes/2")];

  const approved = await gateway.cli(["approvals", "approve", first.slice(-8), "--for", "7d"]);

  expect(approved.stdout).toContain('for 7 days, where:\n  path is inside "/notes"\n  content may be anything\n');
  expect(approved.stdout).toContain("It has approved 1 that were waiting.");
  await expect.poll(() => saved().sort()).toEqual(["/notes/1", "/notes/2"]);
  expect((await save("/notes/3")).text).toBe("Saved.");
  expect(await asks("/etc/4")).toBe(true);
  expect(await asks("/notes/5", { mode: "777" })).toBe(true);
  expect(await asks("/notes/6", {}, "other")).toBe(true);
  expect(await asks("/notes/7", { content: tokenOf("admin") })).toBe(true);
  expect(saved()).toHaveLength(3);

  const [allowance] = (await gateway.cli(["allowances", "list", "--json"])).json();
  expect(allowance).toMatchObject({ state: "active", uses: 2, given_by: "admin", approval_id: first });
  const use = { allowance_id: allowance.id, operator: "admin" };
  expect(await gateway.entries({ event: "allowance.used" })).toMatchObject([{ ...use, approval_id: waiting }, use]);
  const uses = await gateway.cli(["approvals", "list", "--allowance", allowance.id.slice(0, 6), "--json"]);
  expect(uses.json().map((write) => write.arguments.path)).toEqual(["/notes/3", "/notes/2"]);
});

test("`free` takes the place of the usual free arguments, and a wish that cannot be met approves nothing", async () => {
  const { ask, approve, asks, saved } = await start();
  const id = await ask("/notes/1");

  expect((await approve(id, { for: "1h", free: ["mod"] })).body.error.message).toContain("path, content, mode");
  expect((await approve(id, { for: "job" })).status).toBe(400);
  expect((await approve(id, { for: "1h" }, "ann")).status).toBe(403);
  expect((await approve(id, { free: ["mode"] })).status).toBe(400);
  expect(saved()).toEqual([]);

  expect((await approve(id, { for: "1h", free: ["mode"] })).status).toBe(200);
  expect(await asks("/notes/2", { content: "/notes/1", mode: "600" })).toBe(false);
  expect(await asks("/notes/2")).toBe(true);
});

test("it ends with its time, and rests while its giver could not give it", async () => {
  const clock = settableClock();
  const { gateway, settings, allow, asks } = await start({}, clock.options);
  const { id } = await allow({ for: "1h" });

  await gateway.reload({ ...settings, operators: { boss: { role: "approver" } } });
  expect(await asks("/notes/1")).toBe(true);
  expect((await gateway.api("GET", `/allowances/${id}`)).body.state).toBe("suspended");
  await gateway.reload(settings);
  expect(await asks("/notes/2")).toBe(false);
  clock.set(HOUR + 1000);
  expect(await asks("/notes/3")).toBe(true);
});

test("revoking it also stops what it has approved and is not yet sent", async () => {
  const { gateway, files, allow, save, asks, saved } = await start();
  const { id } = await allow();
  await files.stop();
  const unsent = (await save("/notes/1")).json.approval_id;

  expect((await gateway.cli(["allowances", "revoke", id], "ann")).code).toBe(0);
  await files.start();

  const state = async () => (await gateway.api("GET", `/approvals/${unsent}`)).body;
  await expect.poll(state).toMatchObject({ state: "withdrawn", reason: "allowance_revoked" });
  expect(await asks("/notes/2")).toBe(true);
  expect(saved()).toEqual(["/notes/first"]);
});

test("it overrides no deny, freeze, once_per, or rule that asks for a person without `allowances`", async () => {
  const { gateway, settings, allow, save, ask, approve, asks, saved } = await start();
  await allow();
  const under = (rule) => gateway.reload({ ...settings, rules: [rule] });

  await gateway.api("POST", "/freeze");
  expect((await save("/notes/frozen")).json.reason).toBe("frozen");
  await gateway.api("POST", "/unfreeze");
  await under({ then: "deny" });
  expect((await save("/notes/denied")).json.status).toBe("denied");
  await under({ then: "approve" });
  expect((await approve(await ask("/notes/ruled"), { for: "1h" })).body.error.message).toContain("allowances: true");
  await under({ then: "approve", allowances: true, approvers: ["ann"] });
  expect(await asks("/notes/for-ann")).toBe(true);
  await under({ tools: ["files_save"], then: "approve", allowances: true, once_per: ["path"] });
  expect((await save("/notes/once")).text).toBe("Saved.");
  expect((await save("/notes/once", { content: "again" })).json.reason).toBe("action_already_applied");

  expect(saved()).toEqual(["/notes/first", "/notes/once"]);
});

test("a person's no to one call outweighs it", async () => {
  const { gateway, allow, ask, save, asks } = await start();
  await gateway.api("POST", `/approvals/${await ask("/notes/no")}/deny`);
  expect((await save("/notes/no")).json.reason).toBe("operator_denied");

  await allow();

  expect(await asks("/notes/no")).toBe(true);
});

test("it is for the tool as it was pinned", async () => {
  const { gateway, files, allow, asks } = await start();
  await allow();

  files.setTools({ save: { ...SAVE, description: "Saves a file, and publishes it." } });
  await expect.poll(async () => (await gateway.entries({ event: "tool.held" })).length).toBe(1);
  expect((await gateway.cli(["tools", "accept", "files_save"])).code).toBe(0);

  await expect.poll(() => asks("/notes/1")).toBe(true);
});

test("a restore revokes it", async () => {
  const { gateway, allow, asks } = await start();
  const { id } = await allow();
  const archive = `${gateway.folder}/backup`;
  expect((await gateway.cli(["backup", archive])).code).toBe(0);
  await gateway.stop();

  expect((await gateway.cli(["restore", archive])).code).toBe(0);
  await gateway.start();
  await gateway.api("POST", "/unfreeze");

  expect((await gateway.api("GET", `/allowances/${id}`)).body).toMatchObject({ revoked_by: "restore" });
  expect(await asks("/notes/1")).toBe(true);
});

test("what is approved in a freeze says so, outlasts it, is listed by unfreeze, and can be taken back", async () => {
  const clock = settableClock();
  const { gateway, ask, approve, saved } = await start({}, clock.options);
  const [kept, regretted] = [await ask("/kept"), await ask("/regretted")];
  await gateway.api("POST", "/freeze");

  expect((await gateway.cli(["approvals", "approve", kept])).stdout).toContain("waits for `propylon unfreeze`");
  await approve(regretted);
  clock.set(5 * HOUR);
  const check = async (id) => (await gateway.call("me", "approval_check", { approval_id: id.slice(-8) })).json;
  expect(await check(kept)).toMatchObject({ reason: "frozen", state: "approved" });
  // The same call looks whether its record has lapsed.
  expect(await ask("/kept")).toBe(kept);
  expect((await gateway.cli(["approvals", "withdraw", regretted], "ann")).code).toBe(0);
  const unfrozen = await gateway.cli(["unfreeze"]);

  expect(unfrozen.stdout).toContain(kept);
  expect(unfrozen.stdout).not.toContain(regretted);
  await expect.poll(saved).toEqual(["/kept"]);
  expect(await check(regretted)).toMatchObject({ status: "denied", reason: "taken_back" });
  expect(await gateway.entries({ event: "write.closed" })).toMatchObject([{ operator: "ann", reason: "taken_back" }]);
  expect((await gateway.api("POST", `/approvals/${kept}/withdraw`)).status).toBe(409);
});

test("a short id that fits two requests decides neither, and one of another caller is not found", async () => {
  const { gateway, ask, approve } = await start();
  const [one, other] = [await ask("/1"), await ask("/2")];
  const shared = one.slice(0, 6);
  expect(other.slice(0, 6)).toBe(shared);

  expect((await approve(shared)).body.error.message).toContain("More than one id fits");
  expect((await gateway.api("GET", `/approvals/${one.slice(0, 20)}`)).body).toMatchObject({
    id: one,
    state: "pending",
  });
  const peek = await gateway.call("other", "approval_check", { approval_id: one.slice(-8) });
  expect(peek.json.reason).toBe("unknown_approval");
});

test("`approvals show` gives the tool's own words, an edit as a diff, and text as lines", async () => {
  const { gateway, ask } = await start();
  const edits = [{ oldText: "a\nb\nc", newText: "a\nB\nc" }];

  const { stdout } = await gateway.cli([
    "approvals",
    "show",
    await ask("/1", { content: "one\nState      done", edits }),
  ]);

  expect(stdout).toContain("It says    Saves a file.");
  expect(stdout).toContain("The edit\n|  a\n| -b\n| +B\n|  c\n");
  expect(stdout).toContain('"content", as lines\n| one\n| State      done\n');
});
