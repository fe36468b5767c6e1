import { PropylonError } from "../core/index.ts";
import { claimsKey, openNote, type Verifier } from "./signed-note.ts";
import type { Tree } from "./tree/proofs.ts";

/** What a log once was, as c2sp.org/tlog-checkpoint writes it. */
export interface Checkpoint extends Tree {
  readonly origin: string;
  /** The signed note, whole. */
  readonly note: string;
}

const NOTE = /^(.+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{43}=)\n\n(?:— .+\n)+/gm;

export function checkpointText(origin: string, { size, root }: Tree): string {
  return `${origin}\n${size}\n${root.toString("base64")}\n`;
}

/** Every checkpoint in a text such as an anchor file, past whatever a cut-off write left. No signature is checked. */
export function findCheckpoints(text: string): Checkpoint[] {
  return Array.from(text.matchAll(NOTE), ([note, origin = "", size, root = ""]) => ({
    origin,
    size: Number(size),
    root: Buffer.from(root, "base64"),
    note,
  }));
}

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
