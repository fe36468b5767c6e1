import { homedir } from "node:os";
import type { Env } from "../../config/env-file.ts";
import { readReference } from "../../config/read-yaml.ts";
import { findSecrets, MIN_SECRET_LENGTH } from "../../config/secrets.ts";
import { PropylonError } from "../../core/index.ts";
import { isJsonObject, type Json, type JsonObject } from "../../lib/json/index.ts";
import type { SettingsDraft } from "../draft.ts";

const NAMED_AS_SECRET = /(key|token|secret|pass(word)?|authorization|cookie)$/i;
/** Long, with letters and digits: a token under a name that does not say so, or in a URL's path. */
const LOOKS_RANDOM = /(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{24,}/gi;
const REFERENCE = /(\$\{[^}]*\})/;

/** A client's server entry with its secrets moved to the draft's `.env`, and its references made ours. */
export function hideSecrets(server: string, entry: JsonObject, draft: SettingsDraft, env: Env): JsonObject {
  const known = [...findSecrets(entry, new Map()).keys()]
    .filter(({ length }) => length >= MIN_SECRET_LENGTH)
    .sort((one, other) => other.length - one.length);

  function hide(key: string, secret: string): string {
    // The gateway blanks a variable out of results when its name says that it is a secret.
    const name = `${server}_${key}${NAMED_AS_SECRET.test(key) ? "" : "_secret"}`;
    return draft.secret(name.toUpperCase().replace(/\W+/g, "_").replace(/^\d/, "_$&"), secret);
  }

  function resolve(reference: string): string {
    const { name, value } = readReference(reference, env);
    if (name === "userHome") return homedir();
    if (value !== undefined) return value === env[name] ? draft.secret(name, value) : value;
    throw new PropylonError("settings", `needs ${reference}, which is not set here.`);
  }

  function inText(text: string, key: string, isSecret: boolean): string {
    if (isSecret)
      return text.replace(
        /^((?:Bearer|Basic|Token) )?(.+)$/is,
        (_all, scheme = "", secret) => scheme + hide(key, secret),
      );
    const secret = known.find((candidate) => text.includes(candidate));
    if (secret)
      return text
        .split(secret)
        .map((part) => inText(part, key, false))
        .join(hide(key, secret));
    return /^[~.]?\//.test(text) && key !== "url" ? text : text.replace(LOOKS_RANDOM, (random) => hide(key, random));
  }

  function walk(value: Json | undefined, key: string): Json | undefined {
    if (Array.isArray(value)) return value.map((item) => walk(item, key) ?? null);
    if (isJsonObject(value))
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, walk(item, name)]));
    if (typeof value !== "string" || /tools|include|exclude/i.test(key)) return value;
    const parts = value.split(REFERENCE);
    const isSecret = parts.length === 1 && NAMED_AS_SECRET.test(key);
    return parts.map((part, index) => (index % 2 === 1 ? resolve(part) : inText(part, key, isSecret))).join("");
  }

  return walk(entry, "") as JsonObject;
}
