import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { makeReceipt, proveEntry } from "../../src/audit/prove.ts";
import { PropylonError } from "../../src/core/errors.ts";
import { JOB, sampleLog, verifyText } from "./sample.ts";

let log;
let receipt;
const receiptOf = (job, options = {}) => makeReceipt(log.store.read, log.notary, job, { content: false, ...options });
const check = (document, held = undefined) =>
  verifyText(JSON.stringify(document, null, 2), log.notary.verifierKey, held);

beforeAll(async () => {
  log = await sampleLog();
  receipt = await receiptOf(JOB, { content: true });
});

test("a receipt says who asked, who agreed and what it cost, and shows a write that outlived the job", async () => {
  expect(await check(receipt)).toMatchObject({ kind: "receipt", afterEnd: 1 });
  expect(receipt).toMatchObject({
    id: JOB,
    state: "cancelled",
    caller: "phone",
    cost_usd: 0.0125,
    approvals: [{ id: "w1", state: "approved", tool: "ops_apply", operator: "oncall" }],
  });
  expect(receipt.entries.map(({ entry }) => entry.seq)).toEqual([1, 2, 4, 5, 6, 7, 8, 9]);
});

test("content is in a receipt only when asked for, and another's never is", async () => {
  const withheld = await receiptOf(JOB);

  expect(await check(withheld)).toMatchObject({ kind: "receipt" });
  expect(JSON.stringify(withheld)).not.toMatch(/payment|salt/);
  expect(JSON.stringify(receipt)).toContain("payment");
  expect(JSON.stringify(receipt)).not.toMatch(/business|laptop/);
});

test("whichever entry is left out, before the job's end or after, the receipt fails", async () => {
  for (const index of receipt.entries.keys())
    await expect(check({ ...receipt, entries: receipt.entries.toSpliced(index, 1) })).rejects.toThrow("left out");
});

test("a step cannot be doubled, moved, or swapped for another job's", async () => {
  const [first, second, ...rest] = receipt.entries;
  const { entry, proof } = await proveEntry(log.store.read, log.notary, 3, { content: false });

  await expect(check({ ...receipt, entries: [first, first, ...rest] })).rejects.toThrow("twice");
  await expect(check({ ...receipt, entries: [second, first, ...rest] })).rejects.toThrow("out of order");
  await expect(check({ ...receipt, entries: [first, { entry, proof }, ...rest] })).rejects.toThrow("not of job");
});

function* withEachValueChanged(value) {
  if (typeof value !== "object" || value === null) return yield typeof value === "number" ? value + 1 : `${value}0`;
  for (const [key, item] of Object.entries(value))
    for (const changed of withEachValueChanged(item))
      yield Array.isArray(value) ? value.with(Number(key), changed) : { ...value, [key]: changed };
}

test("no value in a receipt or a proof can be changed unnoticed", async () => {
  const held = (await log.notary.checkpoint(5)).note;
  const options = { content: true, from: 5 };
  for (const document of [await receiptOf(JOB, options), await proveEntry(log.store.read, log.notary, 5, options)]) {
    await check(document, held);
    for (const changed of withEachValueChanged(document))
      await expect(check(changed, held)).rejects.toBeInstanceOf(PropylonError);
  }
});

test("nothing can be slipped in beside the signed values", async () => {
  const text = JSON.stringify(receipt);
  const slips = [
    text.replace('"caller":', '"approved_by":"the boss","caller":'),
    text.replace('"operator":"oncall","outcome"', '"operator":"the boss","operator":"oncall","outcome"'),
    text.replace('"entry":{', '"entry":{"__proto__":{"operator":"the boss"},'),
  ];
  for (const slipped of slips)
    await expect(verifyText(slipped, log.notary.verifierKey)).rejects.toThrow("Not verified");
});

test("a receipt is held against the reader's own checkpoint, or refused where it cannot be", async () => {
  const { note } = await log.notary.checkpoint(6);
  const fork = log.notary.sign(`${log.notary.origin}\n6\n${Buffer.alloc(32).toString("base64")}\n`);
  const linked = await receiptOf(JOB, { from: 6 });

  expect(await check(linked, note)).toMatchObject({ kind: "receipt" });
  expect(await check(receipt, receipt.checkpoint)).toMatchObject({ kind: "receipt" });
  await expect(check(linked, fork)).rejects.toThrow("not from a log that began with");
  await expect(check(receipt, note)).rejects.toThrow("no proof that links the two");
});

test("a job that has not ended, or never was, has no receipt", async () => {
  await log.log.record({ event: "job.accepted", job_id: "open" });
  await expect(receiptOf("open")).rejects.toMatchObject({ code: "conflict" });
  await expect(receiptOf("none")).rejects.toMatchObject({ code: "not_found" });
});

test("a mangled receipt is refused in plain words, unless it still says the same", async () => {
  const text = JSON.stringify(receipt);
  const debris = fc.oneof(
    fc.string({ unit: "binary", maxLength: 3 }),
    fc.constantFrom("null", "[]", "-1", "1e999", "\\ud800"),
  );
  const mangling = fc.asyncProperty(fc.nat(text.length), fc.nat(8), debris, async (at, length, inserted) => {
    const mangled = text.slice(0, at) + inserted + text.slice(at + length);
    const outcome = await verifyText(mangled, log.notary.verifierKey).catch((error) => error);
    if (outcome instanceof Error) expect(outcome).toBeInstanceOf(PropylonError);
    else expect(outcome.receipt).toEqual(receipt);
  });
  await fc.assert(mangling, { seed: 6962, numRuns: 500 });
});
