// A tokenizer has a token for a whole common word, and spends several on the same length of digits, hex, base64 or emoji.
// These weights follow that in one pass. They are fitted to lie a little above the counts of cl100k and o200k.

const [SPACE, LOWER, UPPER, DIGIT, MARK, OTHER] = [0, 1, 2, 3, 4, 5];
const KINDS = Uint8Array.from({ length: 128 }, (_, code) => {
  const kind = [/ /, /[a-z]/, /[A-Z]/, /\d/].findIndex((pattern) => pattern.test(String.fromCharCode(code)));
  return kind === -1 ? MARK : kind;
});
const IS_VOWEL = Uint8Array.from({ length: 128 }, (_, code) => Number(/[aeiouy]/i.test(String.fromCharCode(code))));

export function estimateTokens(text: string): number {
  let tokens = 0;
  let before = OTHER;
  /** Characters so far in this word or number, and consonants in a row. */
  let run = 0;
  let consonants = 0;
  /** Whether this word follows a letter or a digit directly, as the pieces of an id or of base64 do. */
  let isGlued = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    const kind = KINDS[code] ?? OTHER;
    run = kind === before || (kind === LOWER && before === UPPER) ? run + 1 : 0;
    if (kind === LOWER || kind === UPPER) {
      consonants = IS_VOWEL[code] ? 0 : run === 0 ? 1 : consonants + 1;
      if (run === 0) isGlued = before === LOWER || before === UPPER || before === DIGIT;
      if (run === 0) tokens += 1;
      else if (code === text.charCodeAt(at - 1) && run > 2) tokens += 0.33;
      else if (isGlued || run > 11 || consonants > 3 || kind === UPPER) tokens += 0.58;
      else tokens += run < 6 ? 0.04 : 0.15;
    } else if (kind === DIGIT) tokens += (run % 3 === 0 ? 1 : 0) + (before === SPACE ? 1 : 0);
    else if (kind === SPACE) tokens += run % 8 === 1 ? 1 : 0;
    else if (kind === MARK) tokens += run === 0 ? 1 : 0.6;
    else tokens += wideWeight(code);
    before = kind;
  }
  return Math.ceil(tokens);
}

/** Outside ASCII a character takes up to a token for each byte. The scripts of much text take fewer. */
function wideWeight(code: number): number {
  if (code >= 0x400 && code < 0x460) return 0.6; // Cyrillic
  if (code < 0x800) return 1.3;
  if (code >= 0x3000 && code < 0x3100) return 1; // Kana, and CJK punctuation
  if ((code >= 0x4e00 && code < 0xa000) || (code >= 0xac00 && code < 0xd800)) return 1.4; // Han and Hangul
  if (code >= 0xd800 && code < 0xe000) return 1.5; // Half of an emoji
  return code >= 0x2100 && code < 0x3000 ? 3 : 2;
}
