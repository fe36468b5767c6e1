import { PropylonError } from "../../core/index.ts";
import { type Checkpoint, findCheckpoints } from "../checkpoint.ts";
import { claimsKey, openNote, type Verifier } from "../note.ts";

/** The file is not what the log's key vouched for. */
export class NotVerified extends PropylonError {
  constructor(why: string) {
    super("failed", `Not verified: ${why}`);
  }
}

export interface HeldCheckpoint extends Checkpoint {
  /**
   * False for one whose signature was cut off, or is from before or after a change of key. The log must still match it:
   * were it passed over, a new key would be all that a rebuilt log needs.
   */
  readonly vouches: boolean;
}

/**
 * This log's checkpoints in a text, smallest first. The key has signed at least one. An anchor file also keeps those
 * from before a restore, which have another origin and are passed over.
 */
export function openCheckpoints(text: string, verifier: Verifier): HeldCheckpoint[] {
  const found = findCheckpoints(text);
  const ours = found
    .filter(({ origin }) => origin === verifier.name)
    .map((checkpoint) => ({ ...checkpoint, vouches: openNote(checkpoint.note, verifier) !== undefined }));
  const [other] = found;
  if (!other) throw new NotVerified("no signed checkpoint was found where one should be.");
  if (ours.length === 0)
    throw new NotVerified(`the checkpoint is of the log ${other.origin}, and the key is that of ${verifier.name}.`);
  const noneVouches = !ours.some(({ vouches }) => vouches);
  const forged = ours.find(({ note, vouches }) => !vouches && (noneVouches || claimsKey(note, verifier)));
  if (forged) throw new NotVerified(`the checkpoint for ${forged.size} entries was changed, or signed by another key.`);
  return ours.sort((one, another) => one.size - another.size);
}
