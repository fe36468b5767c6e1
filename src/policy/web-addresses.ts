import { parseHost } from "../config/schema/sandbox.ts";
import { isJsonObject, type Json, type JsonObject, objectOf, textOf } from "../lib/json/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import { kindOfName } from "./argument-names.ts";

export type Target = { readonly host: string; readonly port: number };

/**
 * How a list of hosts names this one: by its very name and port, by a wildcard or a name alone, or not at all. A name alone
 * is not exact, or whoever runs a listed site's DNS could point it into the private network.
 */
export function listing(hosts: readonly string[], host: string, port: number): "exact" | "loose" | undefined {
  const entries = hosts.flatMap((entry) => parseHost(entry) ?? []).filter(({ ports }) => ports.includes(port));
  if (entries.some(({ name, ports }) => name === host && ports.length === 1)) return "exact";
  const names = entries.map(({ name }) => name);
  return admits(names, host) ? "loose" : undefined;
}

/** A host as `hosts` would list it. The web's two ports count as one. */
export const nameOf = ({ host, port }: Target): string => (port === 80 || port === 443 ? host : `${host}:${port}`);

// Browsers take any number of slashes, either way round.
const WITH_SCHEME = /(?<![a-z])(https?|wss?|ftps?):[/\\]*([^\s/?#]+)/gi;
const NOT_BARE = /^(https?|wss?|ftps?):|^[a-z]+:(?!\/\/[^/]|\d|[^/]*@)/i;
const WITHOUT_SCHEME = /^((?:[a-z+]+:)?\/\/)?([^\s/?#]+)([/?#])?/i;
const DOTTED = /^[^\s.]+(\.[^\s.]+)*\.\p{L}[\p{L}\d-]+\.?(:\d+)?$|^\d+(\.\d+){3}(:\d+)?$/u;
const PLAIN_AUTHORITY = /^([\p{L}\p{M}\p{N}_.-]+|\[[\da-f:.]+\])(:\d*)?$/iu;
const MAX_HOST = 255;

function targetOf(scheme: string, authority: string): Target {
  const address = `${/^(http|ws)$/i.test(scheme) ? "http" : "https"}://${authority}`;
  // Parsers disagree on a backslash or an `@`. Left as it is written, such an address is on nobody's list.
  if (!PLAIN_AUTHORITY.test(authority) || !URL.canParse(address))
    return { host: `"${authority.slice(0, MAX_HOST).toWellFormed()}"`, port: 443 };
  const { hostname, port, protocol } = new URL(address);
  return { host: hostname.replace(/\.$/, ""), port: Number(port) || (protocol === "http:" ? 80 : 443) };
}

/** The hosts of the addresses in a text. `says` is what its argument is known to be. */
export function targetsIn(text: string, says?: "web" | "path"): Target[] {
  const whole = text.trim();
  // A parser drops tabs and line breaks, and so can read another host than the eye does.
  const asParsed = /^[a-z]+:\S*$/i.test(whole.replace(/[\t\r\n]/g, "")) ? whole.replace(/[\t\r\n]/g, "") : "";
  const found = [...`${text} ${asParsed}`.matchAll(WITH_SCHEME)].map(([, scheme = "", authority = ""]) =>
    targetOf(scheme, authority.replace(/[.,;:!)>"'`*]+$/, "")),
  );
  const [, slashes, authority, more] = WITHOUT_SCHEME.exec(whole) ?? [];
  if (authority === undefined || says === "path" || NOT_BARE.test(whole)) return found;
  const isDotted = authority.length <= MAX_HOST && DOTTED.test(authority);
  // Alone, `notes.md` could be either. In an argument of no known kind it takes `www.` or a path to be an address.
  const isAddress =
    says === "web"
      ? /[.:]|^\d+$|^localhost$/i.test(authority) && !authority.startsWith(".")
      : isDotted && (slashes === "//" || (more && !slashes) || /^www\./i.test(authority));
  return isAddress ? [targetOf("https", authority), ...found] : found;
}

/** What an argument's name, or else its schema, says that it is. */
export function saidOf(name: string, schema: Json | undefined): "web" | "path" | undefined {
  const kind = kindOfName(name);
  const { format, description } = objectOf(schema);
  if (kind === "web" || /^(ur[il]|iri|(idn-)?hostname)/.test(textOf(format))) return "web";
  if (kind === "path" || kind === "folder") return "path";
  return /\burls?\b/i.test(textOf(description)) ? "web" : undefined;
}

/** Each text in a value, with the name of the nearest key above it. */
export function* textsIn(value: Json | undefined, name = ""): Generator<[name: string, text: string]> {
  if (typeof value === "string") yield [name, value];
  else if (Array.isArray(value)) for (const item of value) yield* textsIn(item, name);
  else if (isJsonObject(value)) for (const [key, field] of Object.entries(value)) yield* textsIn(field, key);
}

/** The hosts of every web address that a call hands to its tool, each once. */
export function targetsHanded(definition: JsonObject, args: JsonObject): Target[] {
  const properties = objectOf(objectOf(definition.inputSchema).properties);
  const all = [...textsIn(args)].flatMap(([name, text]) => targetsIn(text, saidOf(name, properties[name])));
  return [...new Map(all.map((target) => [nameOf(target), target])).values()];
}

/** The hosts that a task spells out, by `nameOf`. That of a mail address is not among them. */
export function hostsWrittenIn(task: string): Set<string> {
  const words = task.split(/[\s<>()"'`*,;]+/).map((word) => word.replace(/[.:!?]+$/, ""));
  const addresses = words.flatMap((word) => targetsIn(word, "web").slice(0, 1));
  return new Set(addresses.filter(({ host }) => !host.startsWith('"')).map(nameOf));
}
