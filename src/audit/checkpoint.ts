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
