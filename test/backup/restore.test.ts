import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { gunzipSync, gzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { createAnchors } from "../../src/audit/create-anchors.ts";
import { backUp } from "../../src/backup/back-up.ts";
import { restore } from "../../src/backup/restore.ts";
import { readFact, writeFact } from "../../src/store/facts.ts";
import { FORMAT, formatOf, migrate } from "../../src/store/migrate.ts";
import { connectStore } from "../../src/store/open-store.ts";
import { sampleLog } from "../audit/sample.ts";
import { settingsFrom, testContext } from "../support/context.ts";
import { CLI, startGateway } from "../support/gateway.ts";
import { testDatabase } from "../support/postgres.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";
import { rowsOf } from "./rows.ts";

async function emptyPlace() {
  const folder = scratchFolder();
  return { folder, settings: settingsFrom(await testDatabase(folder), folder) };
}

/** A stopped gateway's data, and a backup of it. */
async function backedUp(prepare = async (_log) => {}) {
  const log = await sampleLog();
  await prepare(log);
  await log.close();
  const [settings, file] = [log.settings.current, join(log.folder, "backup.gz")];
  await backUp(settings, file, false);
  return { folder: log.folder, settings, file };
}

const rewrite = (file, change) => writeFileSync(file, gzipSync(change(gunzipSync(readFileSync(file)).toString())));

test("a restore keeps what it replaces, and starts though the anchors have seen more", async () => {
  const { folder, settings, file } = await backedUp();
  const anchored = { audit: { anchors: [{ file: "notes.txt" }] } };
  const later = await sampleLog(anchored, { folder });
  await later.anchors.stop();
  await later.close();

  const { replaced, entries } = await restore(settings, file, false);

  const context = await testContext(anchored, { folder });
  expect((await createAnchors(context)).notary.origin).toContain("/after/11-");
  expect(entries).toBe(11);
  expect(await restore((await emptyPlace()).settings, replaced, false)).toMatchObject({ entries: 22 });
});

test("text comes back as it was, whatever a line reader would make of it", async () => {
  const text = "a\u2028b\u2029c\r\nd\u0085🙂";
  const { file } = await backedUp(({ log }) => log.commit((tx) => writeFact(tx.db, text, text)));
  const { folder, settings } = await emptyPlace();

  await restore(settings, file, false);

  expect(await readFact((await testContext({}, { folder })).store.read, text)).toBe(text);
  expect(gunzipSync(readFileSync(file)).toString()).not.toMatch(/[\u2028\u2029]/);
});

test("a backup can be piped from one gateway to another", async () => {
  const [from, to] = [(await backedUp()).folder, scratchFolder()];
  for (const folder of [from, to]) await startGateway({}, { folder, start: false });
  const script = `"$0" "$1" backup - --config "$2/propylon.yaml" | "$0" "$1" restore - --json --config "$3/propylon.yaml"`;

  const { stdout } = await promisify(execFile)("sh", ["-c", script, process.execPath, CLI, from, to]);

  expect(JSON.parse(stdout)).toMatchObject({ state: "restored", entries: 11 });
});

const damages = {
  "cut off": [(file) => writeFileSync(file, readFileSync(file).subarray(0, -30)), "not a whole Propylon backup"],
  "changed in one bit": [
    (file) =>
      writeFileSync(
        file,
        readFileSync(file).map((byte, at, all) => (at === all.length - 200 ? byte ^ 1 : byte)),
      ),
    "not a whole Propylon backup",
  ],
  "short of its end": [(file) => rewrite(file, (text) => text.replace(/.*\n$/, "")), "it was cut off"],
  "something else": [(file) => writeFileSync(file, "version: 1\n"), "not a whole Propylon backup"],
  empty: [(file) => writeFileSync(file, ""), "not a whole Propylon backup"],
  "from a newer release": [
    (file) => rewrite(file, (text) => text.replace(/"format":\d+/, '"format":999')),
    "newer Propylon",
  ],
  "at odds with its own format": [
    (file) => rewrite(file, (text) => text.replace('"table":"facts"', '"table":"other"')),
    "other",
  ],
  "aimed outside data_dir": [
    (file) =>
      rewrite(file, (text) =>
        text.replace("\n", '\n{"file":"hermes/../../out","executable":false,"bytes":{"base64":""}}\n'),
      ),
    "holds a file that no backup does",
  ],
};

test.each(Object.entries(damages))("a backup that is %s is refused, and changes nothing", async (_, [damage, why]) => {
  const { settings, file } = await backedUp();
  const before = await rowsOf(settings);
  damage(file);

  await expect(restore(settings, file, false)).rejects.toThrow(why);

  expect(await rowsOf(settings)).toEqual(before);
});

test("a running gateway can be backed up, but neither restored into nor moved", async () => {
  const { folder, settings, file } = await backedUp();
  const running = await testContext({}, { folder });

  await expect(backUp(settings, file, false)).resolves.toMatchObject({ entries: 11 });
  await expect(restore(settings, file, false)).rejects.toThrow("A gateway is running");
  await expect(backUp(settings, file, true)).rejects.toThrow("A gateway is running");

  expect(await readFact(running.store.read, "moved")).toBeUndefined();
});

test("a backup overwrites no other kind of file, and is not made of nothing", async () => {
  const { folder, settings } = await backedUp();
  const file = join(folder, "propylon.yaml");
  writeFileSync(file, "version: 1\n");

  await expect(backUp(settings, file, false)).rejects.toThrow("is not a backup");
  await expect(backUp(settings, folder, false)).rejects.toThrow("is not a backup");
  await expect(backUp(settings, join(file, "below"), false)).rejects.toThrow("Could not write the backup");
  await expect(backUp((await emptyPlace()).settings, join(folder, "new"), false)).rejects.toThrow("nothing to back up");

  expect(readFileSync(file, "utf8")).toBe("version: 1\n");
});

test("an agent's home comes along, its Matrix device while in use too, but not its settings or what it links to", async () => {
  const profile = "hermes/hermes/.hermes/profiles/propylon";
  const [device, script] = [`${profile}/platforms/matrix/store/crypto.db`, `${profile}/skills/run.sh`];
  const large = Buffer.alloc(5 << 19, "0123456");
  const { file } = await backedUp(async ({ folder, settings }) => {
    const at = (path) => join(settings.current.data_dir, path);
    const files = {
      [device]: "",
      [script]: large,
      [`${profile}/skills/notes.db`]: "only named like a database, ".repeat(40),
      [`${profile}/config.yaml`]: "key",
      [`${profile}/gateway.pid`]: "1",
    };
    for (const [path, bytes] of Object.entries(files)) {
      mkdirSync(dirname(at(path)), { recursive: true });
      writeFileSync(at(path), bytes, { mode: 0o755 });
    }
    writeFileSync(join(folder, ".env"), "SECRET=1");
    symlinkSync(join(folder, ".env"), at(`${profile}/link`));
    const inUse = new Database(at(device));
    cleanUp(() => inUse.close());
    inUse.exec("pragma journal_mode = wal; create table keys (key); insert into keys values ('only in the WAL')");
  });
  const { settings } = await emptyPlace();

  await restore(settings, file, false);

  const at = (path) => join(settings.data_dir, path);
  expect(readdirSync(at(profile)).sort()).toEqual(["platforms", "skills"]);
  expect([readFileSync(at(script)).equals(large), statSync(at(script)).mode & 0o777]).toEqual([true, 0o700]);
  expect(readFileSync(at(`${profile}/skills/notes.db`), "utf8")).toContain("only named like");
  const restored = new Database(at(device));
  expect(restored.prepare("select key from keys").all()).toEqual([{ key: "only in the WAL" }]);
  restored.close();
});

test.each([
  ["a link", "hermes/hermes/work", (path, outside) => symlinkSync(outside, path)],
  ["a folder", "hermes/hermes/work/notes", (path) => mkdirSync(path, { recursive: true })],
])("a restore refuses to write through or over %s in an agent's home, and changes nothing", async (_, path, make) => {
  const { file, settings } = await backedUp(async ({ settings }) => {
    mkdirSync(join(settings.current.data_dir, "hermes/hermes/work"), { recursive: true });
    writeFileSync(join(settings.current.data_dir, "hermes/hermes/work/notes"), "the agent's words");
  });
  const [before, outside] = [await rowsOf(settings), scratchFolder()];
  rmSync(join(settings.data_dir, "hermes/hermes/work"), { recursive: true });
  make(join(settings.data_dir, path), outside);

  await expect(restore(settings, file, false)).rejects.toThrow(`${path} is in the way`);

  expect([readdirSync(outside), await rowsOf(settings)]).toEqual([[], before]);
});

test("a gateway that starts while a restore is under way stops that restore", async () => {
  const { file, settings } = await backedUp();
  const before = await rowsOf(settings);

  const restoring = restore(settings, file, false);
  while (!existsSync(join(settings.data_dir, "backups"))) await setImmediate();
  const gateway = await connectStore(settings);

  await expect(restoring.finally(gateway.close)).rejects.toThrow("A gateway is running");
  expect(await rowsOf(settings)).toEqual(before);
});

test("the secret key comes along when it was made for us, and never when it is a setting", async () => {
  const { folder, file, settings } = await backedUp();
  const source = await testContext({}, { folder });
  const target = await emptyPlace();
  await restore(target.settings, file, false);
  const { keys } = await testContext({}, { folder: target.folder });
  expect(keys.derive("any")).toEqual(source.keys.derive("any"));

  await backUp({ ...settings, secret_key: "a-secret-key-from-the-settings-file" }, file, false);
  expect(gunzipSync(readFileSync(file)).toString()).not.toContain("secret.key");
});

test("a database too damaged to open is set aside, and the restore goes ahead", async () => {
  const { file } = await backedUp();
  const settings = settingsFrom({}, scratchFolder());
  mkdirSync(settings.data_dir);
  writeFileSync(join(settings.data_dir, "propylon.db"), "not a database, ".repeat(100));

  const { replaced, entries } = await restore(settings, file, false);

  expect(entries).toBe(11);
  expect(readFileSync(join(replaced, "propylon.db"), "utf8")).toContain("not a database");
});

test("older data is backed up before it is migrated, and that backup restores", async () => {
  const { folder, settings } = await emptyPlace();
  const older = await connectStore(settings);
  await older.transaction(async (db) => {
    await migrate(db, 0, 1);
    await writeFact(db, "kept", "since format 1");
  });
  await older.close();

  await (await testContext({}, { folder })).close();
  await (await testContext({}, { folder })).close();

  const backups = readdirSync(join(settings.data_dir, "backups"));
  expect(backups).toEqual([expect.stringMatching(/^\d{8}T\d{9}Z-format-1\.gz$/)]);
  const other = await emptyPlace();
  await restore(other.settings, join(settings.data_dir, "backups", backups[0]), false);
  const { store } = await testContext({}, { folder: other.folder });
  expect([await formatOf(store), await readFact(store.read, "kept")]).toEqual([FORMAT, "since format 1"]);
  expect(existsSync(join(other.settings.data_dir, "backups"))).toBe(false);
});

test("data from a newer release is refused untouched, and a restore takes it back", async () => {
  const { folder, settings, file } = await backedUp();
  const newer = await testContext({}, { folder });
  await newer.store.transaction(async (db) => {
    await db.schema.createTable("future").addColumn("id", "text").execute();
    await db.insertInto("future").values({ id: "kept" }).execute();
    await db
      .insertInto("migrations")
      .values({ number: FORMAT + 1 })
      .execute();
  });
  await newer.close();
  const before = await rowsOf(settings);

  const refusal = { exitCode: 2, message: expect.stringContaining("written by a newer Propylon") };
  await expect(testContext({}, { folder })).rejects.toMatchObject(refusal);
  expect(await rowsOf(settings)).toEqual(before);

  const { replaced } = await restore(settings, file, false);
  expect(await formatOf((await testContext({}, { folder })).store)).toBe(FORMAT);
  expect(gunzipSync(readFileSync(replaced)).toString()).toContain('{"table":"future","row":{"id":"kept"}}');
});
