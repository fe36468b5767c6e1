import type { Command } from "commander";
import { PropylonError } from "../core/index.ts";
import { escapeInvisible } from "../lib/text/escape.ts";
import { askAtTerminal } from "./ask.ts";
import { sharedOptions } from "./command.ts";

/** Shows a change to an agent's own config, and asks for it. False on a dry run; it throws at a no. */
export async function confirmChange(
  command: Command,
  lines: readonly string[],
  question: string,
  { yes, dryRun }: { yes?: boolean; dryRun?: boolean },
): Promise<boolean> {
  if (!sharedOptions(command).json) process.stdout.write(escapeInvisible(`${lines.join("\n")}\n`));
  if (dryRun) return false;
  // With no terminal there is nobody to ask, and each of `connect` and `disconnect` is the way back from the other.
  if (yes || !process.stdin.isTTY || (await askAtTerminal().confirm(question, false))) return true;
  throw new PropylonError("failed", "Nothing was changed.");
}
