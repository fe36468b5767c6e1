// Part of the log, from a real gateway to a stranger's verifier.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { propylon, startGateway, tokenOf } from "../support/gateway.ts";
import { JOB, sampleLog, verifyText } from "./sample.ts";

let gateway, key, text, lines;

beforeAll(async () => {
  const seeded = await sampleLog();
  // More than one page of a scan, with text that JSON can spell in several ways.
  const drafts = Array.from({ length: 520 }, () => ({ event: "tool.refused", caller: "busy", tool: 'é"\u2028🙂' }));
  await Promise.all(drafts.map((draft) => seeded.log.record(draft)));
  await seeded.close();
  gateway = await startGateway({ audit: { anchors: [{ file: "anchors.txt" }] } }, { folder: seeded.folder });
  await vi.waitUntil(async () => (await get("")).anchors[0].anchored_at, { timeout: 30_000 });
  key = (await get("")).key;
  text = await get("/excerpt?caller=phone");
  lines = text.trimEnd().split("\n");
});

const get = async (path) => (await gateway.api("GET", `/audit${path}`)).body;
const edited = (index, edit) => lines.with(index, JSON.stringify(edit(JSON.parse(lines[index]))));

test("an excerpt verifies with the key alone, and the verdict says what it does not prove", async () => {
  const { stdout: input } = await gateway.cli(["audit", "excerpt", "--job", JOB, "--tool", "ops_apply"]);
  const verify = (...args) => propylon(["audit", "verify", "-", "--key", key, ...args], { input });

  const [plain, json] = await Promise.all([verify(), verify("--json")]);

  expect(Array.from(input.matchAll(/"seq":(\d+)/g), ([, seq]) => Number(seq))).toEqual([5, 6, 7, 9]);
  expect(plain.code).toBe(0);
  expect(plain.stdout).toMatch(/^Verified: the 4 entries in this excerpt .*\nNOT proved: that none was left out/);
  expect(json.json()).toMatchObject({ state: "verified", kind: "excerpt", entries: 4, complete: false });
});

test.each([
  ["caller=busy", 520],
  ["caller=busy&before=20", 9],
  ["caller=nobody", 0],
])("the excerpt for %s holds what the export does, and agrees with the anchor", async (query, entries) => {
  const excerpt = await get(`/excerpt?${query}`);
  const parsed = (jsonLines) => jsonLines.split("\n").filter(Boolean).map(JSON.parse);
  const anchored = readFileSync(join(gateway.folder, "anchors.txt"), "utf8");

  expect(await verifyText(excerpt.replaceAll("\n", "\r\n"), key, anchored)).toMatchObject({ kind: "excerpt", entries });
  expect(parsed(excerpt).flatMap(({ entry }) => entry ?? [])).toEqual(parsed(await get(`/export?${query}`)));
});

test.each([
  ["an edited entry", () => lines.map((line) => line.replace('"approved"', '"denied"')), "entry 6 is not in the"],
  ["an edited proof", () => edited(2, (line) => ({ ...line, proof: line.proof.toReversed() })), "entry 2 is not in"],
  ["an entry with no proof", () => edited(2, ({ entry }) => ({ entry })), "not part of an excerpt"],
  ["a field beside an entry", () => edited(2, (line) => ({ ...line, note: "fine" })), "not part of an excerpt"],
  ["a claim in the head", () => edited(0, (line) => ({ ...line, complete: true })), "not part of an excerpt"],
  ["a key given twice", () => lines.with(1, lines[1].replace('"caller"', '"caller":"x","caller"')), "damaged"],
  ["a doubled entry", () => lines.toSpliced(1, 0, lines[1]), "entry 1 is out of order, or there twice"],
  ["swapped entries", () => lines.with(1, lines[2]).with(2, lines[1]), "entry 1 is out of order"],
  ["a dropped line", () => lines.toSpliced(3, 1), "has 7 entries, and its last line counts 8"],
  ["a missing end", () => lines.slice(0, 4), "cut off after 3 entries"],
  ["half a line", () => [...lines.slice(0, 4), lines[4].slice(0, 50)], "cut off or damaged"],
  ["a line after the end", () => [...lines, lines[1]], "added after"],
  ["an edited checkpoint", () => lines.with(0, lines[0].replace(/\\n\d+\\n/, "\\n9\\n")), "was changed"],
])("%s fails", async (_name, tamper, why) => {
  await expect(verifyText(tamper().join("\n"), key)).rejects.toThrow(why);
});

test("an excerpt fails under another log's key", async () => {
  const other = await sampleLog();
  await expect(verifyText(text, other.notary.verifierKey)).rejects.toThrow("the key is that of");
});

test("a filtered export is still bare leaves, but not under the log's name, and the verifier points to an excerpt", async () => {
  const headers = { authorization: `Bearer ${tokenOf("admin")}` };
  const nameOf = async (query) =>
    (await fetch(`${gateway.url}/api/audit/export?${query}`, { headers })).headers.get("content-disposition");
  const { note } = await get("/checkpoint");

  expect(await nameOf("before=5&caller=")).toContain('"propylon-audit.jsonl"');
  expect(await nameOf("caller=phone")).toContain('"propylon-filtered.jsonl"');
  await expect(verifyText(await get("/export?caller=phone"), key, note)).rejects.toThrow("ask for an excerpt");
});
