// The proofs of RFC 6962. Each is the hashes of a few spans of leaves, and which spans depends on the sizes alone.
// So a `prove` and its `check` share one list of spans. A proof costs one read of O(log n) stored hashes.
import { nodeHash, rootOf } from "./hash.ts";

/** The perfect subtree over the `2 ** level` leaves that end just before `end`. */
export interface Subtree {
  readonly level: number;
  readonly end: number;
}

export interface HashReader {
  /** The roots of these subtrees, in the order asked for. */
  read(subtrees: readonly Subtree[]): Promise<Buffer[]>;
}

export interface Tree {
  readonly size: number;
  readonly root: Buffer;
}

/** The leaves from `start` up to, but not including, `end`. */
type Span = readonly [start: number, end: number];

export function readFrontier(reader: HashReader, size: number): Promise<Buffer[]> {
  return reader.read(subtreesOf([0, size]));
}

/** The tree as it was when it had `size` leaves. */
export async function readTree(reader: HashReader, size: number): Promise<Tree> {
  return { size, root: rootOf(await readFrontier(reader, size)) };
}

/** Section 2.1.1: proves that leaf number `index` is in the tree of `size` leaves. */
export function proveInclusion(reader: HashReader, index: number, size: number): Promise<Buffer[]> {
  return hashSpans(reader, inclusionSpans(index, size));
}

export function checkInclusion(proof: readonly Buffer[], index: number, leaf: Buffer, tree: Tree): boolean {
  if (!isBelow(index, tree.size)) return false;
  const spans = inclusionSpans(index, tree.size);
  if (proof.length !== spans.length) return false;
  let root = leaf;
  for (const [step, [start]] of spans.entries()) {
    const sibling = proof[step] as Buffer;
    root = start > index ? nodeHash(root, sibling) : nodeHash(sibling, root);
  }
  return root.equals(tree.root);
}

/** Section 2.1.2: proves that the tree of `size` leaves begins with the tree of `oldSize` leaves. */
export function proveConsistency(reader: HashReader, oldSize: number, size: number): Promise<Buffer[]> {
  return hashSpans(reader, consistencySpans(oldSize, size));
}

export function checkConsistency(proof: readonly Buffer[], old: Tree, tree: Tree): boolean {
  if (!isBelow(old.size, tree.size + 1)) return false;
  const spans = consistencySpans(old.size, tree.size);
  if (proof.length !== spans.length) return false;
  if (old.size === 0) return old.root.equals(rootOf([]));
  // An old tree that is itself a subtree of the new one is left out of the proof: the checker has its root.
  let [oldRoot, root] = [old.root, old.root];
  for (const [step, [, end]] of spans.entries()) {
    const hash = proof[step] as Buffer;
    if (end === old.size) [oldRoot, root] = [hash, hash];
    else if (end > old.size) root = nodeHash(root, hash);
    else [oldRoot, root] = [nodeHash(hash, oldRoot), nodeHash(hash, root)];
  }
  return oldRoot.equals(old.root) && root.equals(tree.root);
}

const isBelow = (number: number, bound: number) => Number.isSafeInteger(number) && number >= 0 && number < bound;

function inclusionSpans(index: number, size: number): Span[] {
  if (!isBelow(index, size)) throw new RangeError(`A tree of ${size} leaves has no leaf ${index}.`);
  return descend(index, size, ([start, end]) => end - start === 1).siblings;
}

function consistencySpans(oldSize: number, size: number): Span[] {
  if (!isBelow(oldSize, size + 1)) throw new RangeError(`A tree of ${size} leaves never had ${oldSize}.`);
  if (oldSize === 0) return [];
  const { reached, siblings } = descend(oldSize - 1, size, ([, end]) => end === oldSize);
  return reached[0] === 0 ? siblings : [reached, ...siblings];
}

/** Walks from the root toward a leaf until `arrived`, and returns the spans that it passed by, lowest first. */
function descend(index: number, size: number, arrived: (span: Span) => boolean) {
  const siblings: Span[] = [];
  let reached: Span = [0, size];
  while (!arrived(reached)) {
    const [start, end]: Span = reached;
    const middle: number = start + 2 ** levelWithin(end - start - 1);
    siblings.unshift(index < middle ? [middle, end] : [start, middle]);
    reached = index < middle ? [start, middle] : [middle, end];
  }
  return { reached, siblings };
}

/** The level of the largest perfect tree of at most `leaves` leaves. Bit operators would stop at 2³¹. */
const levelWithin = (leaves: number) => leaves.toString(2).length - 1;

function subtreesOf([start, end]: Span): Subtree[] {
  if (start === end) return [];
  const level = levelWithin(end - start);
  return [{ level, end: start + 2 ** level }, ...subtreesOf([start + 2 ** level, end])];
}

async function hashSpans(reader: HashReader, spans: readonly Span[]): Promise<Buffer[]> {
  const parts = spans.map(subtreesOf);
  const hashes = await reader.read(parts.flat());
  return parts.map(({ length }) => rootOf(hashes.splice(0, length)));
}
