// Controls, direction marks, and characters that draw nothing: each could make a person read other words than are there.
const DECEPTIVE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

// An emoji such as ⚠️ or 👩‍💻 is made with a selector, a joiner or tags. Only whole sequences of Unicode's list pass, in
// which each of those changes the picture. One more or one other is spelt out, so a run of them cannot carry a message.
const IN_EMOJI = String.raw`[\ufe0f\u200d\u{e0067}]`;
const MAY_HAVE_EMOJI = new RegExp(IN_EMOJI, "u");
let emojiOrDeceptive: RegExp | undefined;

/** Unicode's list takes some 30 ms to compile and is slow to search, so it is used only where it can matter. */
function patternFor(text: string): RegExp {
  if (!MAY_HAVE_EMOJI.test(text)) return DECEPTIVE;
  const emoji = String.raw`(?=\p{Emoji}\p{Emoji_Modifier}?${IN_EMOJI})\p{RGI_Emoji}`;
  emojiOrDeceptive ??= new RegExp(`${emoji}|${DECEPTIVE.source}`, "gv");
  return emojiOrDeceptive;
}

const isEmoji = (found: string) => /^\p{Emoji}/u.test(found);

const spellOut = (character: string) =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** Someone else's text, safe to show on a terminal or a page: what is invisible is spelt out. JSON stays valid JSON. */
export function escapeInvisible(text: string): string {
  return text.replace(patternFor(text), (found) =>
    isEmoji(found) || found === "\n" || found === "\t" ? found : spellOut(found),
  );
}

/** As `escapeInvisible`, for a value that must not be able to fake the line below it. */
export function escapeLine(text: string): string {
  return text.replace(patternFor(text), (found) => (isEmoji(found) ? found : spellOut(found)));
}

/** Text as one word of a POSIX shell's command line. */
export const shellWord = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
