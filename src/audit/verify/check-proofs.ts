// The checks that a receipt, an excerpt and an entry's proof share.
import canonicalize from "canonicalize";
import type { z } from "zod";
import { messageOf, PropylonError } from "../../core/index.ts";
import { type Json, parseJson, withDoubles } from "../../lib/json/index.ts";
import { type Checkpoint, type HeldCheckpoint, NotVerified, openCheckpoints } from "../checkpoint.ts";
import type { Proven, Receipt } from "../receipt.ts";
import type { Verifier } from "../signed-note.ts";
import { contentHash, leafHash } from "../tree/hash.ts";
import { checkConsistency, checkInclusion, type Tree } from "../tree/proofs.ts";

type Head = Pick<Receipt, "checkpoint" | "consistency">;

/** Returns the tree that the document's own checkpoint signs, once that agrees with those the reader holds. */
export function checkHead(document: Head, verifier: Verifier, held: readonly Checkpoint[]): Tree {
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
export function checkEntry({ entry, proof, content }: Proven, tree: Tree): Buffer {
  const hash = leafHash(canonical(entry) ?? "");
  if (!checkInclusion(decoded(proof), entry.seq, hash, tree))
    throw new NotVerified(`entry ${entry.seq} is not in the signed log: it or its proof was changed.`);
  if (content && contentHash(Buffer.from(content.salt, "hex"), content.body) !== entry.content_hash)
    throw new NotVerified(`the content of entry ${entry.seq} was changed.`);
  return hash;
}

const decoded = (proof: readonly string[]) => proof.map((hash) => Buffer.from(hash, "base64"));

function canonical(entry: Json): string | undefined {
  try {
    return canonicalize(entry);
  } catch {
    return undefined;
  }
}

/** Duplicate keys are refused, or a person could read one value while the other is verified. */
export function parse(text: string, fault: string): Json {
  try {
    return withDoubles(parseJson(text));
  } catch (error) {
    throw new NotVerified(`${fault} ${messageOf(error)}`);
  }
}

export function shaped<Document>(schema: z.ZodType<Document>, document: Json, fault: string): Document {
  const [issue] = schema.safeParse(document).error?.issues ?? [];
  if (issue) throw new NotVerified(`${fault} (${issue.path.join(".")}: ${issue.message}).`);
  // Not zod's copy, which drops a key named `__proto__`: what is hashed must be all that a reader sees.
  return document as Document;
}
