import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { propylon, startGateway } from "../support/gateway.ts";

const MEMORY = "data/hermes/hermes/memory.md";
const KILL_AT_RENAME = `
  import files from "node:fs";
  import { syncBuiltinESMExports } from "node:module";
  const { renameSync: rename } = files;
  files.renameSync = (from, to) => (from.endsWith(".restoring") ? process.kill(process.pid, "SIGKILL") : rename(from, to));
  syncBuiltinESMExports();`;
const env = { NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(KILL_AT_RENAME)}` };

test.for([
  ["restore", []],
  ["move", ["--move"]],
])("a %s that is killed between its tables and its files is not served, and can be run again", async ([, flags]) => {
  const [old, fresh] = [await startGateway(), await startGateway({}, { start: false })];
  const publicKeyOf = async (gateway) => (await gateway.api("GET", "/audit")).body.key.split("+").slice(2).join("+");
  const key = await publicKeyOf(old);
  await old.stop();
  mkdirSync(dirname(join(old.folder, MEMORY)), { recursive: true });
  writeFileSync(join(old.folder, MEMORY), "Remembered.");
  const file = join(old.folder, "backup.gz");
  await old.cli(["backup", file, ...flags]);
  const restore = ["restore", file, ...flags, "--config", fresh.file];

  expect(await propylon(restore, { env })).toMatchObject({ code: null });

  const refusal = { code: 2, stderr: expect.stringContaining("Run the same `propylon restore` again") };
  expect(await fresh.cli(["backup", join(fresh.folder, "half.gz")])).toMatchObject(refusal);
  expect(await fresh.cli(["serve"])).toMatchObject(refusal);
  expect(await propylon(restore)).toMatchObject({ code: 0 });
  await fresh.start();
  expect(await publicKeyOf(fresh)).toBe(key);
  expect(readFileSync(join(fresh.folder, MEMORY), "utf8")).toBe("Remembered.");
});

test("a restore that is cut off cannot be finished as a move, and its second run says where the old data is", async () => {
  const gateway = await startGateway();
  await gateway.stop();
  mkdirSync(dirname(join(gateway.folder, MEMORY)), { recursive: true });
  writeFileSync(join(gateway.folder, MEMORY), "Remembered.");
  const file = join(gateway.folder, "move.gz");
  await gateway.cli(["backup", file, "--move"]);
  const restore = ["restore", file, "--json", "--config", gateway.file];
  expect(await propylon(restore, { env })).toMatchObject({ code: null });

  const asMove = await propylon([...restore, "--move"]);
  expect(asMove.code).not.toBe(0);
  expect(asMove.stdout + asMove.stderr).toContain("Run it again without --move");

  const { replaced } = JSON.parse((await propylon(restore)).stdout);
  expect(replaced).toContain("before-restore");
  expect(existsSync(replaced)).toBe(true);
});
