import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { grow, leafHash } from "../../src/audit/tree/hash.ts";
import {
  checkConsistency,
  checkInclusion,
  proveConsistency,
  proveInclusion,
  readTree,
} from "../../src/audit/tree/proofs.ts";

const LEAVES = Array.from({ length: 100 }, (_, index) => `leaf ${index}`);
const SIZES = LEAVES.map((_, index) => index + 1);

const frontier = [];
const stored = LEAVES.map((leaf, seq) => grow(frontier, seq, leafHash(leaf)));
const reader = { read: async (subtrees) => subtrees.map(({ level, end }) => stored[end - 1][level]) };

/** The definition in RFC 6962, section 2.1, with none of our code in it. */
function merkleTreeHash(leaves) {
  const sha256 = (...parts) => hash("sha256", Buffer.concat(parts.map((part) => Buffer.from(part))), "buffer");
  if (leaves.length < 2) return leaves.length === 0 ? sha256() : sha256([0], leaves[0]);
  let split = 1;
  while (split * 2 < leaves.length) split *= 2;
  return sha256([1], merkleTreeHash(leaves.slice(0, split)), merkleTreeHash(leaves.slice(split)));
}
const trees = [0, ...SIZES].map((size) => ({ size, root: merkleTreeHash(LEAVES.slice(0, size)) }));

const flipped = (bytes) => Buffer.from(bytes.map((byte, index) => (index === 7 ? byte ^ 1 : byte)));
const withFlippedRoot = (tree) => ({ ...tree, root: flipped(tree.root) });
const corruptions = (proof) => [
  ...proof.map((hash, index) => proof.with(index, flipped(hash))),
  ...proof.map((_, index) => proof.toSpliced(index, 1)),
  [...proof, leafHash("one more")],
];

test("every root is the RFC's", async () => {
  expect(await Promise.all(trees.map(({ size }) => readTree(reader, size)))).toEqual(trees);
});

test("every leaf of every tree up to 100 is proved, and no proof survives a changed hash", async () => {
  for (const size of SIZES) {
    for (let index = 0; index < size; index++) {
      const [proof, leaf, tree] = [await proveInclusion(reader, index, size), leafHash(LEAVES[index]), trees[size]];
      const forgeries = [
        ...corruptions(proof).map((corrupt) => checkInclusion(corrupt, index, leaf, tree)),
        checkInclusion(proof, index, flipped(leaf), tree),
        checkInclusion(proof, index, leaf, withFlippedRoot(tree)),
        checkInclusion(proof, index + 1, leaf, tree),
        checkInclusion(proof, index - 1, leaf, tree),
      ];
      expect([checkInclusion(proof, index, leaf, tree), forgeries.includes(true)]).toEqual([true, false]);
    }
  }
});

test("every tree up to 100 is proved to extend every smaller one, and no proof survives a changed hash", async () => {
  for (const size of SIZES) {
    for (let oldSize = 1; oldSize <= size; oldSize++) {
      const [proof, old, tree] = [await proveConsistency(reader, oldSize, size), trees[oldSize], trees[size]];
      const forgeries = [
        ...corruptions(proof).map((corrupt) => checkConsistency(corrupt, old, tree)),
        checkConsistency(proof, withFlippedRoot(old), tree),
        checkConsistency(proof, old, withFlippedRoot(tree)),
        oldSize < size && checkConsistency(proof, tree, old),
      ];
      expect([checkConsistency(proof, old, tree), forgeries.includes(true)]).toEqual([true, false]);
    }
  }
});

test("every tree extends the empty one, and only the empty one has no leaves", () => {
  expect(checkConsistency([], trees[0], trees[5])).toBe(true);
  expect(checkConsistency([], { size: 0, root: trees[5].root }, trees[5])).toBe(false);
});

test("a proof in a tree of more than 2³² leaves is one short read", async () => {
  const reads = [];
  const any = { read: async (subtrees) => reads.push(subtrees) && subtrees.map(() => leafHash("")) };

  expect(await proveInclusion(any, 2 ** 33 + 1, 2 ** 40)).toHaveLength(40);
  expect(reads).toHaveLength(1);
  expect(reads[0][0]).toEqual({ level: 0, end: 2 ** 33 + 1 });
});
