import type { Command } from "commander";
import { findSettings, loadSettings } from "../config/load-settings.ts";
import type { Settings } from "../config/settings.ts";

/** Each verb's file exports one: it is handed the verb's command, and adds its arguments, subcommands and action. */
export type DefineVerb = (command: Command) => void;

/** `--config` and `--json`, which every verb takes. */
export function sharedOptions(command: Command): { config: string | undefined; json: boolean } {
  const { config, json = false } = command.optsWithGlobals<{ config?: string; json?: boolean }>();
  return { config, json };
}

export function settingsOf(command: Command): Settings {
  return loadSettings(findSettings(sharedOptions(command).config));
}
