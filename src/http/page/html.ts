import { inertLine } from "../../lib/text/escape.ts";

/** Markup of our own. Only `html` makes one, so text from outside cannot pass for it. */
export interface Html {
  readonly markup: string;
}

type Part = string | Html | readonly Html[] | false | null | undefined;

function render(part: Part): string {
  if (!part) return "";
  if (typeof part === "string") return inertLine(part).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return "markup" in part ? part.markup : part.map(render).join("");
}

/** A template in which every string stays text. */
export function html(literals: TemplateStringsArray, ...parts: Part[]): Html {
  return { markup: literals.map((literal, index) => literal + render(parts[index])).join("") };
}
