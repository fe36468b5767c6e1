import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { managedHermes } from "../support/hermes.ts";
import { managedHomeOf, startRig } from "./rig.ts";

test("Hermes's own copies of a conversation go with keep_content_days, and a reload names what cannot reach it", async () => {
  const { gateway, settings, run, model } = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 1 }) },
    callers: { phone: { tools: ["*"] } },
  }));
  const home = managedHomeOf(gateway);
  const holders = () =>
    readdirSync(home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .filter((file) => /task-\d|xylophone/.test(readFileSync(file, "latin1")))
      .map((file) => relative(home, file));

  await run(({ task, results }) => {
    if (task.includes("xylophone")) return "A xylophone.";
    return results.length === 0
      ? { calls: [{ name: "delegate_task", args: { goal: "task-1: find the xylophone" } }] }
      : "Found.";
  });
  await run(() => ({ fail: { status: 400, message: "No xylophone." } }));
  expect(model.requests.flatMap(({ body }) => body.messages.map(({ role }) => role))).not.toContain("session_meta");
  for (const place of ["state.db", "logs/", "request_dump"]) expect(holders().join()).toContain(place);

  const models = { default: { ...settings.models.default, context_length: 200_000 } };
  gateway.write({ ...settings, models, audit: { keep_content_days: 0 } });
  const { body } = await gateway.api("POST", "/reload");

  expect(body.needs_restart).toEqual(["models.default.context_length"]);
  await expect.poll(holders, { interval: 500 }).toEqual([]);
  expect(await run(() => "Still here.")).toMatchObject({ result: "Still here." });
});

test("Hermes's copies outlast a clock that is a year ahead for less than an hour", () => {
  const script = `
import hook, types
hook.time = clock = types.SimpleNamespace()
times = hook.believed_times()
for wall, elapsed in [(0, 0), (3e7, 2), (4, 4), (3e7, 6), (3e7 + 3600, 3606)]:
    clock.time, clock.monotonic = lambda: wall, lambda: elapsed
    print(int(next(times)))`;
  const cwd = join(import.meta.dirname, "../../src/agents/hermes/config");
  const printed = execFileSync("python3", ["-B", "-c", script], { cwd, encoding: "utf8" });
  expect(printed.trim().split("\n").map(Number)).toEqual([0, 2, 4, 6, 30_003_600]);
});
