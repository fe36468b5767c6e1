import { PropylonError } from "../../core/index.ts";
import type { Db } from "../../store/store.ts";
import { HASH_BYTES } from "./hash.ts";
import type { HashReader, Subtree } from "./proofs.ts";

export async function sizeOfLog(db: Db): Promise<number> {
  const last = await db.selectFrom("audit_entries").select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
  return last ? last.seq + 1 : 0;
}

/** Each subtree's root is stored with its last leaf. A row never changes, so reads need no snapshot. */
export function storedHashes(db: Db): HashReader {
  return {
    async read(subtrees) {
      if (subtrees.length === 0) return [];
      const lastLeaves = subtrees.map(({ end }) => end - 1);
      const rows = await db
        .selectFrom("audit_entries")
        .select(["seq", "hashes"])
        .where("seq", "in", lastLeaves)
        .execute();
      return rootsIn(rows, subtrees);
    },
  };
}

/** The roots of these subtrees, from the rows of their last leaves. */
export function rootsIn(rows: readonly { seq: number; hashes: Buffer }[], subtrees: readonly Subtree[]): Buffer[] {
  const bySeq = new Map(rows.map(({ seq, hashes }) => [seq, hashes]));
  return subtrees.map(({ level, end }) => {
    const hash = bySeq.get(end - 1)?.subarray(level * HASH_BYTES, (level + 1) * HASH_BYTES);
    if (hash?.length !== HASH_BYTES)
      throw new PropylonError("failed", `Entry ${end - 1} is missing from the audit log, or damaged.`);
    return hash;
  });
}
