import { confirm, isCancel, password, text } from "@clack/prompts";
import { type Ask, PropylonError } from "../core/index.ts";
import { escapeInvisible } from "../lib/text/escape.ts";

export const askNobody: Ask = {
  text: async () => "",
  secret: async () => "",
  confirm: async (_question, unattended) => unattended,
};

export function askAtTerminal(): Ask {
  if (!process.stdin.isTTY)
    throw new PropylonError("invalid", "There is no terminal to ask at. Give the answers as options, and add --yes.");
  // Stdout is kept for the result.
  const output = process.stderr;
  return {
    text: async (message) => (answered(await text({ message, output })) ?? "").trim(),
    secret: async (message) => answered(await password({ message, output })) ?? "",
    confirm: async (message) =>
      answered(await confirm({ message: escapeInvisible(message), initialValue: false, output })),
  };
}

function answered<Answer>(answer: Answer): Exclude<Answer, symbol> {
  if (isCancel(answer)) throw new PropylonError("failed", "Cancelled. The settings are unchanged.");
  return answer as Exclude<Answer, symbol>;
}
