// Controls, direction marks, and characters that draw nothing: each could make a person read other words than are there.
const DECEPTIVE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const spellOut = (character: string) =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** Someone else's text, safe to show on a terminal or a page: what is invisible is spelt out. JSON stays valid JSON. */
export function escapeInvisible(text: string): string {
  return text.replace(DECEPTIVE, (character) =>
    character === "\n" || character === "\t" ? character : spellOut(character),
  );
}

/** As `escapeInvisible`, for a value that must not be able to fake the line below it. */
export function escapeLine(text: string): string {
  return text.replace(DECEPTIVE, spellOut);
}
