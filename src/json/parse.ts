import { PropylonError } from "../contracts/errors.ts";
import { ExactNumber, type Json } from "./value.ts";

const NUMBER = /-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

export class JsonError extends PropylonError {
  readonly reason: "malformed_json" | "duplicate_key" | "too_deep";

  constructor(reason: JsonError["reason"], message: string) {
    super("invalid", message);
    this.reason = reason;
  }
}

/**
 * `JSON.parse` for text that crosses the gateway. It keeps every digit of a number, and refuses deep nesting and
 * duplicate keys: parsers disagree on which of two keys wins, so a rule could pass one value and a server act on the other.
 */
export function parseJson(text: string, maxDepth = 1024): Json {
  const inexact = scan(text, maxDepth);
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    // The engine's message quotes the text, which may hold a secret.
    throw new JsonError("malformed_json", "The text is not valid JSON.");
  }
  return inexact.length === 0 ? value : reviveExact(text, inexact);
}

type Span = readonly [start: number, end: number];

/** One pass over the structure, leaving syntax errors to the engine. Returns the numbers that a double would change. */
function scan(text: string, maxDepth: number): Span[] {
  const inexact: Span[] = [];
  const open: (Set<string> | null)[] = [];
  let keys: Set<string> | null = null;
  let atKey = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      const end = closingQuote(text, at);
      if (atKey && keys) addKey(keys, text.slice(at + 1, end));
      atKey = false;
      at = end;
    } else if (code === 0x7b || code === 0x5b) {
      if (open.push(keys) > maxDepth) {
        throw new JsonError("too_deep", `The JSON is nested deeper than ${maxDepth} levels (limits.json_depth).`);
      }
      keys = code === 0x7b ? new Set() : null;
      atKey = true;
    } else if (code === 0x7d || code === 0x5d) {
      keys = open.pop() ?? null;
    } else if (code === 0x2c) {
      atKey = true;
    } else if (code === 0x2d || (code >= 0x30 && code <= 0x39)) {
      NUMBER.lastIndex = at;
      const digits = NUMBER.exec(text)?.[0] ?? "-";
      if (String(Number(digits)) !== digits) inexact.push([at, at + digits.length]);
      at += digits.length - 1;
    }
  }
  return inexact;
}

function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

function addKey(keys: Set<string>, spelling: string): void {
  const key = spelling.includes("\\") ? String(parseJson(`"${spelling}"`)) : spelling;
  if (keys.has(key)) {
    throw new JsonError("duplicate_key", `The key ${JSON.stringify(key.slice(0, 80))} appears twice in one object.`);
  }
  keys.add(key);
}

/** Parses again with the inexact numbers quoted, and turns those strings into `ExactNumber`s. */
function reviveExact(text: string, inexact: readonly Span[]): Json {
  const mark = new ExactNumber("").toJSON();
  let quoted = "";
  let from = 0;
  for (const [start, end] of inexact) {
    quoted += `${text.slice(from, start)}"${mark}${text.slice(start, end)}"`;
    from = end;
  }
  return JSON.parse(quoted + text.slice(from), (_key, value) =>
    typeof value === "string" && value.startsWith(mark) ? new ExactNumber(value.slice(mark.length)) : value,
  );
}
