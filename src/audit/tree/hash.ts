import { createHash, hash } from "node:crypto";

export const HASH_BYTES = 32;

/** RFC 6962, section 2.1. The first byte keeps a leaf from ever passing for a node. */
export const leafHash = (leaf: string): Buffer => hash("sha256", `\0${leaf}`, "buffer");

export const nodeHash = (left: Buffer, right: Buffer): Buffer =>
  hash("sha256", Buffer.concat([Buffer.of(1), left, right]), "buffer");

/** The root of the tree made of these perfect subtrees, largest first. */
export function rootOf(subtrees: readonly Buffer[]): Buffer {
  if (subtrees.length === 0) return hash("sha256", "", "buffer");
  return subtrees.reduceRight((right, left) => nodeHash(left, right));
}

/**
 * Adds leaf number `seq` to a frontier: the roots of the perfect subtrees that make up the tree, largest first.
 * Returns the hashes that the leaf completes, from its own upward; two on average.
 */
export function grow(frontier: Buffer[], seq: number, leaf: Buffer): Buffer[] {
  const completed = [leaf];
  let top = leaf;
  for (let index = seq; index % 2 === 1; index = (index - 1) / 2) {
    top = nodeHash(frontier.pop() as Buffer, top);
    completed.push(top);
  }
  frontier.push(top);
  return completed;
}

/** An entry's `content_hash`. The salt keeps anyone from confirming a guess at content that was withheld. */
export function contentHash(salt: Buffer, body: string): string {
  return createHash("sha256").update(salt).update(body).digest("hex");
}

/** An entry's `prev`. It lets a verifier say which entry was changed; that one was, only the signed root proves. */
export const linkTo = (previousLeafHash: Buffer): string => previousLeafHash.toString("hex", 0, 8);

/** The `trail` of a `job.ended`: it commits to the job's earlier entries, so that a receipt cannot leave one out. */
export function sealOf(leafHashes: readonly Buffer[]): { count: number; hash: string } {
  return { count: leafHashes.length, hash: hash("sha256", Buffer.concat(leafHashes)) };
}
