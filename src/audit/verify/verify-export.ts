import { isJsonObject, type JsonObject } from "../../lib/json/index.ts";
import { type HeldCheckpoint, NotVerified } from "../checkpoint.ts";
import { grow, leafHash, linkTo, rootOf } from "../tree/hash.ts";

export interface VerifiedExport {
  readonly kind: "export";
  /** The entries that a checkpoint vouches for. */
  readonly entries: number;
  /** Entries after those. They follow on in order, but nothing signed says that they are genuine. */
  readonly unsigned: number;
}

const IF_FILTERED = " An export that was filtered has such gaps, and no proofs: ask for an excerpt in its place.";

/** Checks an export against checkpoints, smallest first, in one pass that keeps O(log n) hashes. */
export async function verifyExport(
  batches: AsyncIterable<readonly string[]>,
  checkpoints: readonly HeldCheckpoint[],
): Promise<VerifiedExport> {
  const ahead = checkpoints.toReversed();
  const frontier: Buffer[] = [];
  let size = 0;
  let signed = 0;
  let link: string | undefined;

  function meetCheckpoints(): void {
    while (ahead.at(-1)?.size === size) {
      const met = ahead.pop();
      if (!met?.root.equals(rootOf(frontier))) {
        throw new NotVerified(
          `the first ${size} entries are not the ones that were signed. Either entry ${size - 1} was changed, or the log was rebuilt somewhere from entry ${signed} on.`,
        );
      }
      if (met.vouches) signed = size;
    }
  }

  meetCheckpoints();
  for await (const lines of batches) {
    for (const line of lines) {
      const { seq, prev } = entryOf(line, size);
      if (seq !== size) {
        const hint = typeof seq === "number" && seq > size ? IF_FILTERED : "";
        throw new NotVerified(
          `entry ${size} is missing or out of order: ${typeof seq === "number" ? `entry ${seq}` : "something else"} is in its place.${hint}`,
        );
      }
      if (prev !== link)
        throw new NotVerified(`entry ${Math.max(0, size - 1)} was changed, or else the link to it in the entry after.`);
      const hash = leafHash(line);
      grow(frontier, size++, hash);
      link = linkTo(hash);
      meetCheckpoints();
    }
  }
  const [largest] = ahead;
  if (largest) {
    throw new NotVerified(
      `entry ${size} and all after it are missing: the export has ${size} entries, and ${largest.size} were signed. It was cut off, or made before that checkpoint.`,
    );
  }
  if (signed === 0 && size > 0) throw new NotVerified("the checkpoint is of an empty log, and vouches for no entry.");
  return { kind: "export", entries: signed, unsigned: size - signed };
}

function entryOf(line: string, place: number): JsonObject {
  try {
    const entry: unknown = JSON.parse(line);
    return isJsonObject(entry) ? entry : {};
  } catch {
    throw new NotVerified(`entry ${place} is cut off or damaged: it is not JSON.`);
  }
}
