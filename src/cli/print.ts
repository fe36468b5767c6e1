import type { Command } from "commander";
import { inertLine } from "../contracts/inert.ts";
import { dollars } from "../contracts/money.ts";
import { stringifyJson } from "../json/value.ts";
import { sharedOptions } from "./verb.ts";

type Item = { readonly id: string; readonly state: string };

/** Prints a verb's result: the value under `--json`, or else what `describe` makes of it. */
export function print<Value extends Item | readonly Item[]>(
  command: Command,
  value: Value,
  describe: (value: Value) => string,
): void {
  process.stdout.write(`${sharedOptions(command).json ? stringifyJson(value) : describe(value)}\n`);
}

/** Lines up columns under a header. Cells are made inert. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [header, ...rows].map((row) => row.map(inertLine));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export const cost = (usd: number | null, say = dollars): string => (usd === null ? "unmetered" : say(usd));
