import { setImmediate } from "node:timers/promises";
import { PropylonError } from "../core/index.ts";
import type { Db } from "../store/store.ts";
import { lastCheckpoint } from "./anchors/last-checkpoint.ts";
import { readContent } from "./content.ts";
import type { Entry } from "./entry.ts";
import { EXCERPT_FORMAT } from "./excerpt.ts";
import { findEntries, type Search, scanEntries } from "./find-entries.ts";
import type { Notary } from "./notary.ts";
import { type EntryProof, type Proven, type Receipt, statementText, summaryOf } from "./receipt.ts";
import { leafHash } from "./tree/hash.ts";
import { proveConsistency, proveInclusion, readTree } from "./tree/proofs.ts";
import { storedHashes } from "./tree/stored.ts";

export interface ProofOptions {
  /** Whether to disclose prompts, arguments and results. */
  readonly content: boolean;
  /** The size of a checkpoint that the reader holds. Unset: the one last sent to the anchors. */
  readonly from?: number;
}

const inBase64 = (hashes: readonly Buffer[]) => hashes.map((hash) => hash.toString("base64"));

export async function consistencyOf(db: Db, from: number, size: number): Promise<Receipt["consistency"]> {
  if (from > size) throw new PropylonError("not_found", `The log has ${size} entries, fewer than ${from}.`);
  const { root } = await readTree(storedHashes(db), from);
  return { from, root: root.toString("base64"), proof: inBase64(await proveConsistency(storedHashes(db), from, size)) };
}

export async function leafAt(db: Db, seq: number): Promise<string> {
  const [row] = (await findEntries(db, { start: seq, end: seq + 1 }, "asc", 1)).rows;
  if (!row) throw new PropylonError("not_found", `The log has no entry ${seq}.`);
  return row.leaf;
}

export async function proveEntry(db: Db, notary: Notary, seq: number, options: ProofOptions): Promise<EntryProof> {
  const entry: Entry = JSON.parse(await leafAt(db, seq));
  const { tree, ...anchored } = await signedHead(db, notary, options);
  const proven = await withProof(db, entry, tree.size, options);
  return { format: "propylon-proof/1", id: String(seq), state: "included", ...proven, ...anchored };
}

export async function makeReceipt(db: Db, notary: Notary, jobId: string, options: ProofOptions): Promise<Receipt> {
  const { tree, ...anchored } = await signedHead(db, notary, options);
  const leaves: string[] = [];
  for await (const rows of scanEntries(db, { job_id: jobId, start: 0, end: tree.size }))
    leaves.push(...rows.map(({ leaf }) => leaf));
  if (leaves.length === 0) throw new PropylonError("not_found", `The log has no job ${jobId}.`);
  const trail = leaves.map((leaf): Entry => JSON.parse(leaf));
  const ended = trail.find(({ event }) => event === "job.ended");
  if (!ended) throw new PropylonError("conflict", `Job ${jobId} has not ended, so it has no receipt yet.`);

  const entries: Proven[] = [];
  for (const entry of trail) entries.push(await withProof(db, entry, tree.size, options));
  const statement = notary.sign(statementText(jobId, tree, leaves.map(leafHash)));
  return { format: "propylon-receipt/1", ...summaryOf(ended, trail), entries, ...anchored, statement };
}

/** The lines of an excerpt. It is signed before the first is read, so that a refusal to sign is not a cut-off file. */
export async function makeExcerpt(db: Db, notary: Notary, search: Search, from: number | undefined) {
  const { tree, ...anchored } = await signedHead(db, notary, { from });
  async function* lines(): AsyncGenerator<string> {
    yield `${JSON.stringify({ format: EXCERPT_FORMAT, ...anchored })}\n`;
    let entries = 0;
    for await (const rows of scanEntries(db, { ...search, end: Math.min(search.end, tree.size) })) {
      for (const { leaf } of rows) {
        yield `${JSON.stringify(await withProof(db, JSON.parse(leaf), tree.size, { content: false }))}\n`;
        entries++;
        // SQLite answers without leaving the thread, so a page of proofs would otherwise hold up every call.
        await setImmediate();
      }
    }
    yield `${JSON.stringify({ entries })}\n`;
  }
  return lines();
}

async function signedHead(db: Db, notary: Notary, options: Pick<ProofOptions, "from">) {
  // Read first, so that it cannot be ahead of the checkpoint made next.
  const from = options.from ?? (await lastCheckpoint(db, notary.origin))?.size ?? 0;
  const tree = await notary.checkpoint();
  return { tree, checkpoint: tree.note, consistency: await consistencyOf(db, from, tree.size) };
}

async function withProof(db: Db, entry: Entry, size: number, options: ProofOptions): Promise<Proven> {
  const proof = inBase64(await proveInclusion(storedHashes(db), entry.seq, size));
  const kept = options.content ? await readContent(db, entry.seq) : undefined;
  return { entry, proof, ...(kept && { content: { salt: kept.salt.toString("hex"), body: kept.body } }) };
}
