import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Env, parseEnvFile } from "../../../config/env-file.ts";
import { readText } from "../../../config/read-text.ts";
import { messageOf, PropylonError } from "../../../core/index.ts";
import { isWithin } from "../../../lib/files.ts";
import { type Json, type JsonObject, mapText, objectOf } from "../../../lib/json/index.ts";
import type { Left } from "../../users-setup.ts";
import { parseConfig } from "../config/apply-edits.ts";

/** A user's Hermes folder, which is only ever read. */
export interface Folder {
  readonly path: string;
  /** With its `${NAME}` filled in. */
  readonly config: JsonObject;
  readonly dotEnv: Env;
  /** As Hermes sees it: its `.env` over the shell's. */
  readonly env: Env;
  readonly left: Left[];
  leave(what: string, why: string): undefined;
  /** Undefined for a file that is not there, or that cannot be read and is then listed as left. */
  read<Value>(name: string, parse: (text: string) => Value): Value | undefined;
  json(name: string): Json | undefined;
}

/** "" for a file that is not there. It follows no link out of the folder, which the agent itself could have made. */
export function readInside(folder: string, name: string): string {
  const file = join(folder, name);
  if (!existsSync(file)) return "";
  if (!isWithin(realpathSync(folder), realpathSync(file)))
    throw new PropylonError(
      "settings",
      `${file} is a link out of its folder. Put a copy in its place to have it read.`,
    );
  if (!statSync(file).isFile()) throw new PropylonError("settings", `${file} is not a regular file.`);
  return readText(file);
}

/** The profile that `hermes` would use, given this folder. */
export function activeProfile(folder: string): string {
  const name = basename(dirname(folder)) === "profiles" ? "" : readInside(folder, "active_profile").trim();
  const profile = join(folder, "profiles", name);
  const isThere = /^[\w-]+$/.test(name) && existsSync(profile) && isWithin(realpathSync(folder), realpathSync(profile));
  return isThere ? profile : folder;
}

export function openFolder(path: string, configText: string, shell: Env, readFile = readInside): Folder {
  const left: Left[] = [];
  const leave = (what: string, why: string) => void left.push({ what, why });

  function read<Value>(name: string, parse: (text: string) => Value): Value | undefined {
    try {
      const text = readFile(path, name);
      return text.trim() === "" ? undefined : parse(text);
    } catch (error) {
      // JSON's own message quotes the text, which may hold a secret.
      return leave(name, error instanceof SyntaxError ? "It is not valid JSON." : messageOf(error));
    }
  }

  const dotEnv = Object.fromEntries(read(".env", (text) => parseEnvFile(text, join(path, ".env"))) ?? []);
  const fillIn = (env: Env) => (text: string) => text.replace(/\$\{(\w+)\}/g, (all, name) => env[name] ?? all);
  const env = { ...shell, ...mapText(dotEnv, fillIn({ ...shell, ...dotEnv })) };
  const config = mapText(parseConfig(configText, join(path, "config.yaml")).config, fillIn(env));
  return { path, config, dotEnv, env, left, leave, read, json: (name) => read(name, JSON.parse) };
}

/** A list as Hermes takes one: a YAML list, or text with commas. */
export const listOf = (value: Json | undefined): string[] =>
  [value ?? []]
    .flat()
    .flatMap((item) => String(item).split(","))
    .map((item) => item.trim())
    .filter(Boolean);

/** A chat service's settings, from each of the places where Hermes looks for them. */
export function platformIn({ config }: Folder, name: string): JsonObject {
  const { gateway, platforms } = config;
  const blocks = [objectOf(objectOf(gateway).platforms)[name], objectOf(platforms)[name], config[name]].map(objectOf);
  return Object.assign({}, ...blocks.flatMap((block) => [objectOf(block.extra), block]));
}
