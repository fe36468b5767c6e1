import type { Command } from "commander";
import type { Env } from "../config/env-file.ts";
import { findSettings, loadListen, loadSettings } from "../config/load-settings.ts";
import type { Settings } from "../config/settings.ts";
import { localUrl } from "../config/urls.ts";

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
