import { styleText } from "node:util";
import { PropylonError } from "../core/index.ts";
import { escapeInvisible } from "../lib/text/escape.ts";

export type Narrator = ReturnType<typeof createNarrator>;

/** Tells the story as it happens. Whatever it claims is checked, and the first claim that fails ends the demo. */
export function createNarrator(out: NodeJS.WriteStream) {
  const styled = (style: "bold" | "dim" | "green" | "red", text: string) =>
    out.isTTY && out.hasColors() ? styleText(style, text) : text;
  const indented = (text: string) => escapeInvisible(text.trimEnd()).replace(/^(?=.)/gm, "   ");
  const claims: string[] = [];
  let scenes = 0;

  return {
    claims: claims as readonly string[],
    part: (title: string) => void out.write(`\n${styled("bold", `== ${title}`)}\n`),
    scene: (title: string) => void out.write(`\n${styled("bold", `${++scenes}. ${title}`)}\n`),
    say: (text: string) => void out.write(`${indented(text)}\n`),
    /** What a program was sent, or answered. */
    quote: (text: string) => void out.write(`${styled("dim", indented(text))}\n`),

    claim(holds: boolean, words: string, seen: unknown): void {
      out.write(`   ${holds ? styled("green", "ok") : styled("red", "FAILED")}  ${escapeInvisible(words)}\n`);
      if (!holds)
        throw new PropylonError("failed", `This claim does not hold: ${words}\nSeen: ${JSON.stringify(seen)}`);
      claims.push(words);
    },
  };
}
