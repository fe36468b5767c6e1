const BREAKS = ["\n\n", "\n", " "];

/** Cuts text into pieces of at most `most` UTF-16 units: between paragraphs, lines or words where it can, and never inside a character. */
export function splitText(text: string, most: number): string[] {
  const pieces: string[] = [];
  for (let rest = text.trim(); rest !== ""; ) {
    const end = rest.length <= most ? rest.length : cutIn(rest.slice(0, most + 2), most);
    pieces.push(rest.slice(0, end).trimEnd());
    // The indentation of the next line is kept.
    rest = rest.slice(end).replace(/^(\s*\n| )/, "");
  }
  return pieces.filter((piece) => piece !== "");
}

function cutIn(text: string, most: number): number {
  const atBreak = BREAKS.map((mark) => text.lastIndexOf(mark, most)).find((at) => at > most / 2);
  if (atBreak) return atBreak;
  const atCharacter = new Intl.Segmenter().segment(text).containing(most)?.index;
  // One letter can carry more accents than a message holds.
  return atCharacter || (text.slice(0, most).isWellFormed() ? most : most - 1);
}
