export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

/** Any decimal of this many digits comes back from a double as it went in. */
const SAFE_DIGITS = 15;

/** What one pass over JSON text tells, at no cost in memory. */
export interface Survey {
  readonly depth: number;
  /** Objects and arrays. */
  readonly containers: number;
  readonly commas: number;
  readonly keys: number;
  /** Whether a double would change the digits of some number. */
  readonly needsDigits: boolean;
}

/** It leaves syntax errors to the engine. */
export function survey(text: string): Survey {
  let depth = 0;
  let open = 0;
  let containers = 0;
  let commas = 0;
  let keys = 0;
  let needsDigits = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COLON) keys++;
    else if (code === COMMA) commas++;
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      containers++;
      if (++open > depth) depth = open;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) open--;
    else if (!needsDigits && startsNumber(code)) {
      const end = endOfNumber(text, at);
      needsDigits = !survivesDouble(text, at, end);
      at = end - 1;
    }
  }
  return { depth, containers, commas, keys, needsDigits };
}

export function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

const isDigit = (code: number) => code >= ZERO && code <= ZERO + 9;

export const startsNumber = (code: number) => isDigit(code) || code === MINUS;

export function endOfNumber(text: string, start: number): number {
  let end = start + 1;
  while (end < text.length && (startsNumber(text.charCodeAt(end)) || ".eE+".includes(text.charAt(end)))) end++;
  return end;
}

/** Whether the number is written as `String` writes its double. Most can be told by their form, which is far quicker. */
export function survivesDouble(text: string, start: number, end: number): boolean {
  const first = text.charCodeAt(start) === MINUS ? start + 1 : start;
  let point = end;
  for (let at = first; at < end; at++) {
    const code = text.charCodeAt(at);
    if (code === POINT) point = at;
    else if (!isDigit(code)) return isSigned(text, at + 1) && comesBack(text.slice(start, end));
  }
  if (point < end && text.charCodeAt(end - 1) === ZERO) return false;
  if (end - first > SAFE_DIGITS) return comesBack(text.slice(start, end));
  // A double writes -0 as 0, and 0.0000001 as 1e-7.
  return point === end ? !text.startsWith("-0", start) : !text.startsWith("0.000000", first);
}

/** A double's exponent always has a sign. */
const isSigned = (text: string, at: number) => !isDigit(text.charCodeAt(at));

const comesBack = (digits: string) => String(Number(digits)) === digits;
