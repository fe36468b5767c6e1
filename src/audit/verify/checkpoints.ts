import { type Checkpoint, findCheckpoints } from "../checkpoint.ts";
import { openNote, type Verifier } from "../note.ts";
import { NotVerified } from "./failure.ts";

/**
 * This log's checkpoints in a text, smallest first, each with its signature checked. There is at least one. An anchor
 * file also keeps those from before a restore, which have another origin and are passed over.
 */
export function openCheckpoints(text: string, verifier: Verifier): Checkpoint[] {
  const found = findCheckpoints(text);
  const ours = found.filter(({ origin }) => origin === verifier.name);
  const [other] = found;
  if (!other) throw new NotVerified("no signed checkpoint was found where one should be.");
  if (ours.length === 0)
    throw new NotVerified(`the checkpoint is of the log ${other.origin}, and the key is that of ${verifier.name}.`);
  const forged = ours.find(({ note }) => openNote(note, verifier) === undefined);
  if (forged) throw new NotVerified(`the checkpoint for ${forged.size} entries was changed, or signed by another key.`);
  return ours.sort((one, another) => one.size - another.size);
}
