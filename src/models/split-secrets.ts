import type { JsonObject } from "../lib/json/index.ts";

/** A secret is recognised by this many characters; at the start of a word, by its first. */
const START = 8;

export interface SecretIndex {
  readonly byStart: ReadonlyMap<string, readonly string[]>;
  /** Every beginning of a secret that is shorter than `START`. */
  readonly beginnings: ReadonlySet<string>;
  readonly longest: number;
}

/** The field of a chunk that has the next piece of one running text. */
export interface Piece {
  readonly run: string;
  readonly parent: Record<string, unknown>;
  readonly field: string;
}

const indexes = new WeakMap<readonly string[], SecretIndex>();

export function indexSecrets(secrets: readonly string[]): SecretIndex {
  const known = indexes.get(secrets);
  if (known) return known;
  const index = { byStart: new Map<string, string[]>(), beginnings: new Set<string>(), longest: 0 };
  for (const secret of secrets) {
    const start = secret.slice(0, START);
    index.byStart.set(start, [...(index.byStart.get(start) ?? []), secret]);
    for (let length = 1; length < START; length++) index.beginnings.add(secret.slice(0, length));
    index.longest = Math.max(index.longest, secret.length);
  }
  indexes.set(secrets, index);
  return index;
}

/**
 * A model spells a secret out over many chunks, and none of them holds it whole. This keeps chunks back for as long
 * as their text ends in the beginning of a secret, and blanks the secret if the rest of it follows.
 */
export function guardSplitSecrets(
  { byStart, beginnings, longest }: SecretIndex,
  redact: (text: string) => string,
  piecesOf: (chunk: JsonObject) => Iterable<Piece>,
) {
  const runs = new Map<string, { readonly sent: string; readonly held: readonly Piece[] }>();
  const holding = new Set<string>();
  const queue: JsonObject[] = [];

  function endsInSecret(text: string): boolean {
    for (let at = 0; at < text.length; at++) {
      if (!beginnings.has(text.charAt(at))) continue;
      const rest = text.slice(at);
      const begins =
        rest.length < START
          ? beginnings.has(rest) && !/\w/.test(text.charAt(at - 1))
          : byStart.get(rest.slice(0, START))?.some((secret) => secret.startsWith(rest));
      if (begins) return true;
    }
    return false;
  }

  function extend(piece: Piece): void {
    const { sent, held: before } = runs.get(piece.run) ?? { sent: "", held: [] };
    const held = [...before, piece];
    const text = sent + held.map(({ parent, field }) => parent[field]).join("");
    const clean = redact(text);
    if (clean !== text) {
      let shared = 0;
      while (shared < sent.length && sent[shared] === clean[shared]) shared++;
      for (const { parent, field } of before) parent[field] = "";
      piece.parent[piece.field] = clean.slice(shared);
    }
    const holds = endsInSecret(clean);
    runs.set(piece.run, holds ? { sent, held } : { sent: clean.slice(-START), held: [] });
    if (holds) holding.add(piece.run);
    else holding.delete(piece.run);
  }

  return {
    /** Takes the next chunk, which it may change, and returns those that are now safe to hand on. */
    pass(chunk: JsonObject): JsonObject[] {
      queue.push(chunk);
      for (const piece of piecesOf(chunk)) extend(piece);
      // What is kept back is not metered yet, so a text that never goes on must not hold the others for ever.
      if (queue.length > longest) for (const kept of [runs, holding]) kept.clear();
      return holding.size > 0 ? [] : queue.splice(0);
    },
    rest: (): JsonObject[] => queue.splice(0),
  };
}
