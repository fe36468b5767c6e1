export type Command =
  | { readonly verb: "approve"; readonly code: string }
  | { readonly verb: "deny"; readonly code: string; readonly note: string | undefined }
  /** It starts like a decision and is none, so its author should be told. */
  | { readonly verb: "unclear" };

/** Older clients begin a reply by quoting what it answers, and our request spells out both commands. */
const QUOTATION = /^(?:>.*\n)+/;
const APPROVE = /^approve\s+([a-z0-9]{6})[.!]?$/i;
const DENY = /^deny\s+([a-z0-9]{6})(?:[.,:!]?\s+(.*)|[.!]?)$/is;

/** Reads a decision from a message's text. `approve` takes no further words: they might be "unless…". */
export function readCommand(body: string): Command | undefined {
  const words = body.replace(QUOTATION, "").trim();
  const [, approved] = APPROVE.exec(words) ?? [];
  if (approved) return { verb: "approve", code: approved.toUpperCase() };
  const [, denied, note] = DENY.exec(words) ?? [];
  if (denied) return { verb: "deny", code: denied.toUpperCase(), note };
  return /^(approve|deny)\b/i.test(words) ? { verb: "unclear" } : undefined;
}
