import { PropylonError } from "../contracts/errors.ts";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "./value.ts";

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
  return inexact.length === 0 ? value : withDigits(value, text, inexact);
}

/** One pass over the structure, leaving syntax errors to the engine. Returns where each number that a double would change starts and ends. */
function scan(text: string, maxDepth: number): number[] {
  const inexact: number[] = [];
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
      if (String(Number(digits)) !== digits) inexact.push(at, at + digits.length);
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

/** Parses again with the inexact numbers quoted. Wherever that gives a string for a number, the string is its digits. */
function withDigits(rounded: Json, text: string, inexact: readonly number[]): Json {
  const pieces = [0, ...inexact].map((from, index) => text.slice(from, inexact[index]));
  // An array of measurements holds the same 0.0 or 1.0 a million times.
  const made = new Map<string, ExactNumber>();
  function mend(plain: unknown, quoted: unknown): unknown {
    if (typeof plain === "number" && typeof quoted === "string") {
      if (!made.has(quoted)) made.set(quoted, new ExactNumber(quoted));
      return made.get(quoted);
    }
    if (Array.isArray(plain)) return plain.map((item, index) => mend(item, (quoted as unknown[])[index]));
    if (!isJsonObject(plain)) return plain;
    return Object.fromEntries(
      Object.entries(plain).map(([key, item]) => [key, mend(item, (quoted as JsonObject)[key])]),
    );
  }
  return mend(rounded, JSON.parse(pieces.join('"'))) as Json;
}
