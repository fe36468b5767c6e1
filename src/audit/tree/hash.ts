import { hash } from "node:crypto";

export const HASH_BYTES = 32;

const NODE_PREFIX = Buffer.of(1);

// By way of text, which lands in Node's pool. Asked for a buffer, `hash` allocates one for the collector to free.
const sha256 = (data: string | Buffer) => Buffer.from(hash("sha256", data, "binary"), "binary");

/** RFC 6962, section 2.1. The first byte keeps a leaf from ever passing for a node. */
export const leafHash = (leaf: string): Buffer => sha256(`\0${leaf}`);

export const nodeHash = (left: Buffer, right: Buffer): Buffer => sha256(Buffer.concat([NODE_PREFIX, left, right]));

/** The root of the tree made of these perfect subtrees, largest first. */
export function rootOf(subtrees: readonly Buffer[]): Buffer {
  if (subtrees.length === 0) return sha256("");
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
  return hash("sha256", Buffer.concat([salt, Buffer.from(body)]));
}

/** An entry's `prev`. It lets a verifier say which entry was changed; that one was, only the signed root proves. */
export const linkTo = (previousLeafHash: Buffer): string => previousLeafHash.toString("hex", 0, 8);

/** The `trail` of a `job.ended`: it commits to the job's earlier entries, so that a receipt cannot leave one out. */
export function sealOf(leafHashes: readonly Buffer[]): { count: number; hash: string } {
  return { count: leafHashes.length, hash: hash("sha256", Buffer.concat(leafHashes)) };
}
