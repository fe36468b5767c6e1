import { digestJson, isJsonObject, type Json } from "../../lib/json/index.ts";
import { type Checkpoint, NotVerified } from "../checkpoint.ts";
import type { EntryProof, Receipt } from "../receipt.ts";
import { entryProofSchema, receiptSchema, statementText, summaryOf } from "../receipt.ts";
import { openNote, type Verifier } from "../signed-note.ts";
import { sealOf } from "../tree/hash.ts";
import type { Tree } from "../tree/proofs.ts";
import { checkEntry, checkHead, parse, shaped } from "./check-proofs.ts";

const UNKNOWN = "the file is not a receipt that this release knows";

export type VerifiedDocument =
  | { readonly kind: "receipt"; readonly receipt: Receipt; readonly afterEnd: number }
  | { readonly kind: "proof"; readonly proof: EntryProof };

/** Checks a receipt or an entry's proof: every field is either signed or worked out again from what is. */
export function verifyDocument(text: string, verifier: Verifier, held: readonly Checkpoint[]): VerifiedDocument {
  const document = parse(text, "the file is neither an export nor a whole receipt.");
  if (isJsonObject(document) && document.format === entryProofSchema.shape.format.value) {
    const proof = shaped(entryProofSchema, document, UNKNOWN);
    checkEntry(proof, checkHead(proof, verifier, held));
    if (proof.id !== String(proof.entry.seq)) throw new NotVerified("its `id` is not that of its entry.");
    return { kind: "proof", proof };
  }
  const receipt = shaped(receiptSchema, document, UNKNOWN);
  return { kind: "receipt", receipt, afterEnd: checkReceipt(receipt, checkHead(receipt, verifier, held), verifier) };
}

/** Returns how many entries came after the job's end. */
function checkReceipt(receipt: Receipt, tree: Tree, verifier: Verifier): number {
  const hashes = receipt.entries.map((proven) => checkEntry(proven, tree));
  const entries = receipt.entries.map(({ entry }) => entry);
  for (const [index, { seq, job_id }] of entries.entries()) {
    if (job_id !== receipt.id) throw new NotVerified(`entry ${seq} is not of job ${receipt.id}.`);
    if (seq <= (entries[index - 1]?.seq ?? -1)) throw new NotVerified(`entry ${seq} is out of order, or there twice.`);
  }

  const end = entries.findIndex(({ event }) => event === "job.ended");
  const ended = entries[end];
  if (!ended) throw new NotVerified("the job's `job.ended` entry was left out.");
  if (!same(ended.trail ?? null, sealOf(hashes.slice(0, end)))) {
    const sealed = isJsonObject(ended.trail) ? ended.trail.count : 0;
    throw new NotVerified(`a step was left out: the job's end seals ${sealed} entries, and the receipt has ${end}.`);
  }
  if (openNote(receipt.statement, verifier) !== statementText(receipt.id, tree, hashes))
    throw new NotVerified("an entry from after the job's end was left out, or the signed `statement` was changed.");
  for (const [field, value] of Object.entries(summaryOf(ended, entries))) {
    if (!same(value, receipt[field as keyof ReturnType<typeof summaryOf>]))
      throw new NotVerified(`its \`${field}\` is not what its entries say.`);
  }
  return entries.length - end - 1;
}

const same = (one: Json, other: Json) => digestJson(one) === digestJson(other);
