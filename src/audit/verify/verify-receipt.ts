import canonicalize from "canonicalize";
import type { z } from "zod";
import { messageOf, PropylonError } from "../../core/index.ts";
import { digestJson, isJsonObject, type Json, parseJson, withDoubles } from "../../lib/json/index.ts";
import { type Checkpoint, type HeldCheckpoint, NotVerified, openCheckpoints } from "../checkpoint.ts";
import type { EntryProof, Proven, Receipt } from "../receipt.ts";
import { entryProofSchema, receiptSchema, statementText, summaryOf } from "../receipt.ts";
import { openNote, type Verifier } from "../signed-note.ts";
import { contentHash, leafHash, sealOf } from "../tree/hash.ts";
import { checkConsistency, checkInclusion, type Tree } from "../tree/proofs.ts";

export type VerifiedDocument =
  | { readonly kind: "receipt"; readonly receipt: Receipt; readonly afterEnd: number }
  | { readonly kind: "proof"; readonly proof: EntryProof };

/** Checks a receipt or an entry's proof: every field is either signed or worked out again from what is. */
export function verifyDocument(text: string, verifier: Verifier, held: readonly Checkpoint[]): VerifiedDocument {
  const document = parse(text);
  if (isJsonObject(document) && document.format === entryProofSchema.shape.format.value) {
    const proof = shaped(entryProofSchema, document);
    checkEntry(proof, checkHead(proof, verifier, held));
    if (proof.id !== String(proof.entry.seq)) throw new NotVerified("its `id` is not that of its entry.");
    return { kind: "proof", proof };
  }
  const receipt = shaped(receiptSchema, document);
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

/** Returns the tree that the document's own checkpoint signs, once that agrees with those the reader holds. */
function checkHead(document: Receipt | EntryProof, verifier: Verifier, held: readonly Checkpoint[]): Tree {
  const [tree] = openCheckpoints(document.checkpoint, verifier) as [HeldCheckpoint];
  if (tree.note !== document.checkpoint) throw new NotVerified("its `checkpoint` holds more than one signed note.");
  const { from, root, proof } = document.consistency;
  const earlier = { size: from, root: Buffer.from(root, "base64") };
  if (!checkConsistency(decoded(proof), earlier, tree)) throw new NotVerified("its `consistency` proof was changed.");
  const comparable = held.filter(({ size }) => size === tree.size || size === from);
  const newest = held.at(-1);
  if (newest && comparable.length === 0) {
    throw new PropylonError(
      "invalid",
      `The file was made at ${tree.size} entries and your checkpoint at ${newest.size}, and it has no proof that links the two. Ask for it again with --checkpoint, or verify it by the key alone.`,
    );
  }
  for (const old of comparable) {
    if (!old.root.equals((old.size === from ? earlier : tree).root))
      throw new NotVerified(`it is not from a log that began with the ${old.size} entries of your checkpoint.`);
  }
  return tree;
}

/** Returns the entry's leaf hash. */
function checkEntry({ entry, proof, content }: Proven, tree: Tree): Buffer {
  const hash = leafHash(canonical(entry) ?? "");
  if (!checkInclusion(decoded(proof), entry.seq, hash, tree))
    throw new NotVerified(`entry ${entry.seq} is not in the signed log: it or its proof was changed.`);
  if (content && contentHash(Buffer.from(content.salt, "hex"), content.body) !== entry.content_hash)
    throw new NotVerified(`the content of entry ${entry.seq} was changed.`);
  return hash;
}

const decoded = (proof: readonly string[]) => proof.map((hash) => Buffer.from(hash, "base64"));
const same = (one: Json, other: Json) => digestJson(one) === digestJson(other);

function canonical(entry: Json): string | undefined {
  try {
    return canonicalize(entry);
  } catch {
    return undefined;
  }
}

/** Duplicate keys are refused, or a person could read one value while the other is verified. */
function parse(text: string): Json {
  try {
    return withDoubles(parseJson(text));
  } catch (error) {
    throw new NotVerified(`the file is neither an export nor a whole receipt. ${messageOf(error)}`);
  }
}

function shaped<Document>(schema: z.ZodType<Document>, document: Json): Document {
  const [issue] = schema.safeParse(document).error?.issues ?? [];
  if (issue)
    throw new NotVerified(
      `the file is not a receipt that this release knows (${issue.path.join(".")}: ${issue.message}).`,
    );
  // Not zod's copy, which drops a key named `__proto__`: what is hashed must be all that a reader sees.
  return document as Document;
}
