import type { Command } from "commander";
import type { Env } from "../config/env-file.ts";
import { findSettings, loadListen } from "../config/read-settings.ts";
import type { Settings } from "../config/settings.ts";
import { localUrl } from "../config/urls.ts";
import { dollars } from "../core/money.ts";
import { stringifyJson } from "../lib/json/value.ts";
import { inertLine } from "../lib/text/escape.ts";
import { loadSettings } from "../setup/load-settings.ts";

/** Each verb's file exports one: it is handed the verb's command, and adds its arguments, subcommands and action. */
export type DefineVerb = (command: Command) => void;

/** `--config` and `--json`, which every verb takes. */
export function sharedOptions(command: Command): { config: string | undefined; json: boolean } {
  const { config, json = false } = command.optsWithGlobals<{ config?: string; json?: boolean }>();
  return { config, json };
}

const fileOf = (command: Command) => findSettings(sharedOptions(command).config);

export const settingsOf = (command: Command): Settings => loadSettings(fileOf(command));

/** Where the running gateway is, and the environment that holds the token for it. */
export function gatewayOf(command: Command): { url: string; env: Env } {
  const { listen, env } = loadListen(fileOf(command));
  return { url: localUrl(listen), env };
}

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
