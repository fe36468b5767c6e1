import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { findCheckpoints } from "../../src/audit/checkpoint.ts";
import { readContent } from "../../src/audit/content.ts";
import { createAnchors } from "../../src/audit/create-anchors.ts";
import { makeReceipt } from "../../src/audit/prove.ts";
import { manualClock, settingsFrom, testContext } from "../support/context.ts";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";
import { DRAFTS, JOB, leavesOf, sampleLog, verifyText } from "./sample.ts";

const DAY_MS = 86_400_000;

async function started(settings, options = {}) {
  const log = await sampleLog(settings, options);
  await log.anchors.start();
  let stopping;
  const stop = () => (stopping ??= log.anchors.stop());
  cleanUp(stop);
  return { ...log, stop };
}

async function receiver() {
  const far = { status: 200, got: [], delayMs: 0 };
  const server = createServer(async (request, response) => {
    far.got.push({ note: await text(request), authorization: request.headers.authorization });
    const { status } = far;
    if (status) setTimeout(() => response.writeHead(status).end(), far.delayMs);
  });
  return Object.assign(far, { url: `${await listenOnLoopback(server)}/notes` });
}

const sizesIn = (file) => findCheckpoints(readFileSync(file, "utf8")).map(({ size }) => size);

test("a log that has grown is anchored on the timer, and once more at the end", async () => {
  const far = await receiver();
  const anchors = [
    { file: "elsewhere/notes.txt" },
    { url: far.url, headers: { authorization: "Bearer anchor-token" } },
  ];
  const log = await started({ audit: { anchors, anchor_seconds: 0.05 } });
  const file = join(log.folder, "elsewhere/notes.txt");

  await expect.poll(log.anchors.states).toMatchObject([{ state: "current", ageMs: 0 }, { state: "current" }]);
  await log.log.record({ event: "test.grew" });
  await expect.poll(log.anchors.states).toMatchObject([{ size: 12 }, { size: 12 }]);
  far.delayMs = 300;
  await log.log.record({ event: "test.grew" });
  await log.stop();

  expect(await log.anchors.states()).toMatchObject([{ size: 13 }, { size: 13 }]);
  expect(sizesIn(file)).toEqual([11, 12, 13]);
  expect(far.got.at(-1)).toEqual({ note: (await log.notary.checkpoint()).note, authorization: "Bearer anchor-token" });
  const exported = (await leavesOf(log)).join("\n");
  expect(await verifyText(exported, log.notary.verifierKey, readFileSync(file, "utf8"))).toMatchObject({ entries: 13 });
});

test("an anchor that fails shows why and for how long, holds up no other, and is retried before the next round", async () => {
  const clock = manualClock();
  const far = await receiver();
  far.status = 503;
  const anchors = [{ url: `${far.url}?token=not-for-showing` }, { file: "notes.txt" }];
  const log = await started({ audit: { anchors, anchor_seconds: 86_400 } }, { clock });

  await expect.poll(log.anchors.states).toMatchObject([{ state: "failing" }, { state: "current" }]);
  clock.advance(90_000);
  expect((await log.anchors.states())[0]).toMatchObject({ error: "It answered 503.", ageMs: 90_000, target: far.url });
  far.status = 204;

  await expect
    .poll(() => clock.advance(1000) ?? log.anchors.states())
    .toMatchObject([{ state: "current", size: 11, ageMs: 0 }, {}]);
});

test("an anchor that never answers holds up neither the start nor the stop", async () => {
  const far = await receiver();
  far.status = 0;
  const log = await started({ audit: { anchors: [{ url: far.url }] } });

  await expect.poll(() => far.got.length).toBe(1);
  await log.stop();

  expect(await log.anchors.states()).toMatchObject([{ size: 0, state: "behind" }]);
});

test("nor does it hold up the other anchors' rounds", async () => {
  const far = await receiver();
  far.status = 0;
  const log = await started({ audit: { anchors: [{ url: far.url }, { file: "notes.txt" }], anchor_seconds: 0.05 } });

  for (const size of [12, 13, 14, 15]) {
    await log.log.record({ event: "test.grew" });
    await expect.poll(log.anchors.states).toMatchObject([{ size: 0 }, { size }]);
  }

  expect(far.got.length).toBeLessThan(4);
  far.status = 200;
});

test("an anchor that a reload adds gets a checkpoint at once, after whatever a torn write left", async () => {
  const log = await started({});
  writeFileSync(join(log.folder, "notes.txt"), "propylon/cut-o");

  log.settings.replace(settingsFrom({ audit: { anchors: [{ file: "notes.txt" }] } }, log.folder));

  await expect.poll(log.anchors.states).toMatchObject([{ state: "current" }]);
  expect(findCheckpoints(readFileSync(join(log.folder, "notes.txt"), "utf8"))).toMatchObject([
    { origin: log.notary.origin },
  ]);
});

const tamperings = {
  "its newest entries were deleted": [
    (db) => db.deleteFrom("audit_entries").where("seq", ">", 7).execute(),
    "it has 8 entries, and 11 were signed",
  ],
  "an entry was edited": [
    (db) => db.updateTable("audit_entries").set({ leaf: "{}" }).where("seq", "=", 6).execute(),
    "entry 6 was changed",
  ],
  "an entry in the middle was deleted": [
    (db) => db.deleteFrom("audit_entries").where("seq", "=", 4).execute(),
    "Entry 4 is missing",
  ],
};

test.each(Object.entries(tamperings))("a log does not start if %s", async (_, [tamper, why]) => {
  const log = await started({});
  await log.stop();
  await log.store.transaction(tamper);

  await expect(createAnchors(log)).rejects.toThrow(why);
});

test("a log that was rebuilt, with every local trace removed, is caught by its anchor file", async () => {
  const log = await started({ audit: { anchors: [{ file: "notes.txt" }] } });
  await log.stop();
  await log.store.transaction(async (db) => {
    for (const table of ["audit_entries", "audit_content"]) await db.deleteFrom(table).execute();
    await db.deleteFrom("facts").where("name", "=", "audit:checkpoint").execute();
  });
  rmSync(join(log.folder, "data/checkpoint.txt"));
  for (const draft of DRAFTS) await log.log.record({ ...draft, operator: "nobody" });

  await expect(createAnchors(log)).rejects.toThrow(/notes\.txt: its first 11 entries are not the ones/);
  await expect(log.notary.checkpoint()).rejects.toThrow("Nothing is signed");
});

test("a new secret key is recorded, and a replica that still has the old one signs nothing", async () => {
  const old = await sampleLog();
  const next = await testContext({ secret_key: "another-secret-of-thirty-two-letters" }, { folder: old.folder });

  const { notary } = await createAnchors(next);

  const keys = { previous_key: old.notary.verifierKey, key: notary.verifierKey };
  expect((await next.entries()).at(-1)).toMatchObject({ event: "audit.rekeyed", ...keys });
  await expect(old.notary.checkpoint()).rejects.toThrow("different secret key");
});

test("content expires when it is old enough, and the log and its receipts still verify", async () => {
  const clock = manualClock();
  const log = await started({ audit: { keep_content_days: 2 } }, { clock });
  clock.advance(DAY_MS);
  await log.log.record({ event: "agent.noted", content: "a day younger" });
  expect(await readContent(log.store.read, 1)).toBeDefined();

  clock.advance(DAY_MS);
  await expect.poll(() => clock.advance(60_000) ?? readContent(log.store.read, 1)).toBeUndefined();

  expect(await readContent(log.store.read, 11)).toMatchObject({ body: '"a day younger"' });
  const receipt = JSON.stringify(await makeReceipt(log.store.read, log.notary, JOB, { content: true }));
  expect(receipt).not.toContain("payment");
  expect(await verifyText(receipt, log.notary.verifierKey)).toMatchObject({ kind: "receipt" });
  await log.stop();
  await log.close();
  const files = readdirSync(join(log.folder, "data"), { withFileTypes: true }).filter((entry) => entry.isFile());
  for (const { parentPath, name } of files)
    expect(readFileSync(join(parentPath, name)).includes("payment")).toBe(false);
});
