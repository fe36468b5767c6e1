import { isJsonObject } from "../../lib/json/index.ts";
import { type Checkpoint, NotVerified } from "../checkpoint.ts";
import { counted } from "../entry.ts";
import { excerptEndSchema, excerptEntrySchema, excerptHeadSchema } from "../excerpt.ts";
import type { Verifier } from "../signed-note.ts";
import type { Tree } from "../tree/proofs.ts";
import { checkEntry, checkHead, parse, shaped } from "./check-proofs.ts";

export interface VerifiedExcerpt {
  readonly kind: "excerpt";
  readonly entries: number;
  /** How many entries the log had. */
  readonly size: number;
}

const UNKNOWN = "a line is not part of an excerpt that this release knows";

/** Checks, in flat memory, that each entry of an excerpt is in the signed log. Nothing shows that none was left out. */
export async function verifyExcerpt(
  batches: AsyncIterable<readonly string[]>,
  verifier: Verifier,
  held: readonly Checkpoint[],
): Promise<VerifiedExcerpt> {
  let tree: Tree | undefined;
  let declared: number | undefined;
  let entries = 0;
  let lastSeq = -1;

  for await (const lines of batches) {
    for (const text of lines) {
      if (declared !== undefined) throw new NotVerified("something was added after the excerpt's last line.");
      const line = parse(text, `the line after ${counted(entries)} is cut off or damaged.`);
      if (!tree) tree = checkHead(shaped(excerptHeadSchema, line, UNKNOWN), verifier, held);
      else if (isJsonObject(line) && "entries" in line) declared = shaped(excerptEndSchema, line, UNKNOWN).entries;
      else {
        const proven = shaped(excerptEntrySchema, line, UNKNOWN);
        const { seq } = proven.entry;
        checkEntry(proven, tree);
        if (seq <= lastSeq) throw new NotVerified(`entry ${seq} is out of order, or there twice.`);
        lastSeq = seq;
        entries++;
      }
    }
  }
  if (!tree || declared === undefined)
    throw new NotVerified(`the excerpt is cut off after ${counted(entries)}. Download it again.`);
  if (declared !== entries)
    throw new NotVerified(`the excerpt has ${counted(entries)}, and its last line counts ${declared}.`);
  return { kind: "excerpt", entries, size: tree.size };
}
