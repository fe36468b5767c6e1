import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/setup/load-settings.ts";
import { verifyLogOf } from "../audit/sample.ts";
import { startGateway } from "../support/gateway.ts";
import { onDatabase, startPostgres } from "../support/postgres.ts";
import { cleanUp } from "../support/scratch.ts";
import { startUpstream } from "../support/upstream.ts";
import { rowsOf } from "./rows.ts";

test("a stopped gateway moves from SQLite to PostgreSQL, and carries on with its tokens, approvals and log", async () => {
  const postgres = await startPostgres();
  cleanUp(postgres.remove);
  const bank = await startUpstream({ pay: () => "paid" });
  const settings = { servers: { bank: bank.entry }, callers: { app: { tools: ["*"] } } };
  const old = await startGateway(settings);
  const { token } = (await old.api("POST", "/tokens", { caller: "app" })).body;
  const withToken = { headers: { authorization: `Bearer ${token}` } };
  const args = { to: "nul \0 and half a pair \ud800" };
  const { approval_id } = (await old.call("app", "bank_pay", args, withToken)).json;
  const { key } = (await old.api("GET", "/audit")).body;
  const [ordinary, file] = ["ordinary.gz", "move.gz"].map((name) => join(old.folder, name));
  await old.stop();
  await old.cli(["backup", ordinary]);
  const before = await rowsOf(loadSettings(old.file));

  expect(await old.cli(["backup", file, "--move"])).toMatchObject({ code: 0 });
  const moved = await startGateway({ ...settings, ...onDatabase(postgres.url) }, { start: false });
  const refusals = [await moved.cli(["restore", file, "--move"]), await moved.cli(["restore", ordinary, "--move"])];
  const secret_key = readFileSync(join(old.folder, "data/secret.key"), "utf8").trim();
  moved.write({ ...settings, database: postgres.url, secret_key });
  expect(await moved.cli(["restore", file, "--move"])).toMatchObject({ code: 0 });
  refusals.push(await moved.cli(["restore", file, "--move"]), await old.cli(["serve"]));

  expect(refusals.map(({ stderr }) => stderr)).toEqual(
    ["set `secret_key`", "not made with `backup --move`", "needs an empty database", "was handed over"].map((words) =>
      expect.stringContaining(words),
    ),
  );
  const after = await rowsOf(loadSettings(moved.file));
  expect({ ...after, audit_entries: after.audit_entries.filter((row) => !row.includes("gateway.moved")) }).toEqual(
    before,
  );

  await moved.start();
  await moved.api("POST", `/approvals/${approval_id}/approve`);
  expect(await moved.call("app", "approval_check", { approval_id, wait_s: 30 }, withToken)).toMatchObject({
    text: "paid",
  });
  expect(bank.calls).toMatchObject([{ args, key: approval_id }]);
  expect((await moved.api("GET", "/audit")).body.key).toBe(key);
  expect(await verifyLogOf(moved)).toMatchObject({ unsigned: 0 });
});
