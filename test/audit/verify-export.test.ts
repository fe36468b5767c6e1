import { beforeAll, expect, test } from "vitest";
import { checkpointText } from "../../src/audit/checkpoint.ts";
import { createSigner } from "../../src/audit/signed-note.ts";
import { grow, leafHash, linkTo, rootOf } from "../../src/audit/tree/hash.ts";
import { leavesOf, sampleLog, verifyText } from "./sample.ts";

let log;
let leaves;
let note;
beforeAll(async () => {
  log = await sampleLog();
  leaves = await leavesOf(log);
  ({ note } = await log.notary.checkpoint());
});

const fileOf = (lines) => lines.map((line) => `${line}\n`).join("");
const check = (text, checkpoints = note) => verifyText(text, log.notary.verifierKey, checkpoints);
const notes = async (...sizes) =>
  (await Promise.all(sizes.map((size) => log.notary.checkpoint(size)))).map(({ note }) => note).join("");

/** What a careful forger would make: one entry changed, and every link after it mended. */
function rebuilt(at) {
  const forged = leaves.slice(0, at).concat(leaves[at].replace("oncall", "nobody"));
  for (const leaf of leaves.slice(at + 1))
    forged.push(leaf.replace(/"prev":"\w+"/, `"prev":"${linkTo(leafHash(forged.at(-1)))}"`));
  return fileOf(forged);
}

test("an untouched export verifies", async () => {
  expect(await check(fileOf(leaves))).toEqual({ kind: "export", entries: 11, unsigned: 0 });
});

test.each([
  ["a BOM, CRLF and blank lines", (lines) => `\ufeff${lines.join("\r\n\r\n")}\r\n\r\n`],
  ["no last newline", (lines) => lines.join("\n")],
])("an export saved with %s verifies", async (_, save) => {
  expect(await check(save(leaves))).toMatchObject({ entries: 11 });
});

test("an export in UTF-16, as Windows PowerShell redirects, is refused with the remedy", async () => {
  await expect(check(Buffer.from(`\ufeff${fileOf(leaves)}`, "utf16le"))).rejects.toThrow("Save it as UTF-8");
});

test("whichever entry is edited, it is the one named", async () => {
  for (const [seq, leaf] of leaves.entries()) {
    const edited = fileOf(leaves.with(seq, leaf.replace('"time":"2', '"time":"1')));
    await expect(check(edited)).rejects.toThrow(`entry ${seq} was changed`);
  }
});

test("whichever entry is deleted, it is the one named", async () => {
  for (const seq of leaves.keys())
    await expect(check(fileOf(leaves.toSpliced(seq, 1)))).rejects.toThrow(new RegExp(`entry ${seq} .*missing`));
});

test("entries that are swapped, doubled or cut off in mid-line are named", async () => {
  const swapped = leaves.with(4, leaves[5]).with(5, leaves[4]);
  await expect(check(fileOf(swapped))).rejects.toThrow("entry 4 is missing or out of order: entry 5 is in its place");
  await expect(check(fileOf(leaves.toSpliced(4, 0, leaves[3])))).rejects.toThrow("entry 4 is missing");
  await expect(check(fileOf(leaves).slice(0, -20))).rejects.toThrow("entry 10 is cut off");
});

test("the newest entries are deleted: verification against a saved checkpoint fails", async () => {
  await expect(check(fileOf(leaves.slice(0, 8)))).rejects.toThrow("has 8 entries, and 11 were signed");
  await expect(check("")).rejects.toThrow("has 0 entries, and 11 were signed");
});

test("a rebuilt log fails, and an anchor file's checkpoints narrow down where", async () => {
  await expect(check(rebuilt(6))).rejects.toThrow("the first 11 entries are not the ones that were signed");
  await expect(check(rebuilt(6), await notes(11, 3, 5, 8))).rejects.toThrow(/first 8 entries.*from entry 5 on/);
});

test("entries newer than the checkpoint are counted apart", async () => {
  expect(await check(fileOf(leaves), await notes(7))).toMatchObject({ entries: 7, unsigned: 4 });
  await expect(check(fileOf(leaves), await notes(0))).rejects.toThrow("vouches for no entry");
});

test("an export is never verified without a checkpoint that this key signed", async () => {
  const other = await sampleLog();
  const foreign = (await other.notary.checkpoint()).note;

  await expect(verifyText(fileOf(leaves), log.notary.verifierKey)).rejects.toThrow("Add --checkpoint");
  await expect(check(fileOf(leaves), "")).rejects.toThrow("no signed checkpoint");
  await expect(check(fileOf(await leavesOf(other)), foreign)).rejects.toThrow(`the log ${other.notary.origin}`);
  const posing = foreign.replaceAll(other.notary.origin, log.notary.origin);
  await expect(check(fileOf(await leavesOf(other)), posing)).rejects.toThrow("signed by another key");
});

test("an anchor file is read past an older origin's checkpoints, and a write that was torn at any point", async () => {
  const older = (await (await sampleLog()).notary.checkpoint()).note;
  for (let kept = 1; kept < note.length; kept++)
    expect(await check(fileOf(leaves), `${older}${note.slice(0, kept)}\n${note}`)).toMatchObject({ entries: 11 });
});

test("an anchor file outlives a change of key: the other key's checkpoints vouch for nothing, and must still hold", async () => {
  const next = createSigner(log.notary.origin, Buffer.alloc(32, 1));
  const file = (await notes(8)) + next.sign(checkpointText(log.notary.origin, await log.notary.checkpoint()));
  expect(await verifyText(fileOf(leaves), next.verifierKey, file)).toMatchObject({ entries: 11, unsigned: 0 });
  expect(await check(fileOf(leaves), file)).toMatchObject({ entries: 8, unsigned: 3 });

  // Whoever rebuilds the log can sign it with a new key.
  const frontier = [];
  for (const [seq, leaf] of rebuilt(6).trim().split("\n").entries()) grow(frontier, seq, leafHash(leaf));
  const laundered = next.sign(checkpointText(log.notary.origin, { size: 11, root: rootOf(frontier) }));
  await expect(verifyText(rebuilt(6), next.verifierKey, (await notes(8)) + laundered)).rejects.toThrow(
    "the first 8 entries",
  );
});

test("a checkpoint of this key that was edited fails, whatever else its file holds", async () => {
  const edited = (await notes(8)).replace("\n8\n", "\n7\n");
  await expect(check(fileOf(leaves), edited + note)).rejects.toThrow("the checkpoint for 7 entries was changed");
});
