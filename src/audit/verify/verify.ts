import { PropylonError } from "../../core/index.ts";
import { linesOf } from "../../lib/text/lines.ts";
import { NotVerified, openCheckpoints } from "../checkpoint.ts";
import type { Verifier } from "../signed-note.ts";
import { type VerifiedExcerpt, verifyExcerpt } from "./verify-excerpt.ts";
import { type VerifiedExport, verifyExport } from "./verify-export.ts";
import { type VerifiedDocument, verifyDocument } from "./verify-receipt.ts";

/** A lone brace, as indented JSON starts; or our format's name as a key and its value, which no leaf's text can fake. */
const STARTS_A_DOCUMENT = /^\s*\{\s*$|"format"\s*:\s*"propylon-/;
const STARTS_AN_EXCERPT = /"format"\s*:\s*"propylon-excerpt\//;

/** Checks an export, an excerpt, a receipt or an entry's proof, with nothing but the key and any checkpoints that the reader holds. */
export async function verify(
  file: AsyncIterable<Buffer>,
  verifier: Verifier,
  checkpoints: string | undefined,
): Promise<VerifiedExport | VerifiedExcerpt | VerifiedDocument> {
  const held = checkpoints === undefined ? [] : openCheckpoints(checkpoints, verifier);
  const rest = textLines(file);
  const first: string[] = (await rest.next()).value ?? [];
  async function* batches() {
    yield first;
    yield* rest;
  }

  if (STARTS_AN_EXCERPT.test(first[0] ?? "")) return verifyExcerpt(batches(), verifier, held);
  if (STARTS_A_DOCUMENT.test(first[0] ?? "")) {
    let text = "";
    for await (const lines of batches()) text += `${lines.join("\n")}\n`;
    return verifyDocument(text, verifier, held);
  }
  if (held.length === 0) {
    throw new PropylonError(
      "invalid",
      "An export holds no signature, so it is checked against a checkpoint. Add --checkpoint FILE: an anchor file, or what `propylon audit checkpoint` printed.",
    );
  }
  return verifyExport(batches(), held);
}

async function* textLines(file: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  try {
    yield* linesOf(file, { fatal: true });
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    throw new NotVerified(`the file is not lines of UTF-8 text (${error.message}). Save it as UTF-8.`);
  }
}
