import { posix } from "node:path";
import { digestJson, type Json, type JsonObject } from "../../lib/json/index.ts";
import { kindOfName } from "../../policy/argument-names.ts";
import { isUnclear, nameOf, targetsIn } from "../../policy/web-addresses.ts";
import { ROOTS } from "../in-words.ts";

/** What one argument of a later call must be. */
export type Hold =
  { readonly is: "value"; readonly value: Json } | { readonly is: "in_folder" | "on_host"; readonly value: string };

/** An argument that is neither held nor free must be absent. */
export type Holds = {
  readonly held: Readonly<Record<string, Hold>>;
  readonly free: readonly string[];
  /** Those of the free ones that are content, and so must stay text. */
  readonly texts: readonly string[];
};

const CONTENT = ["text", "content", "body", "subject", "title"];

/** The arguments of a call that are plainly content. A `body` with fields of its own can name a recipient, and is not. */
export const contentIn = (args: JsonObject): string[] => CONTENT.filter((name) => typeof args[name] === "string");

export function holdsFor(args: JsonObject, free: readonly string[]): Holds {
  const held = Object.entries(args).filter(([name, value]) => value !== undefined && !free.includes(name));
  return {
    held: Object.fromEntries(held.map(([name, value = null]) => [name, holdOf(name, value)])),
    free,
    texts: contentIn(args),
  };
}

export function keepsTo({ held, free, texts }: Holds, args: JsonObject): boolean {
  const names = [...Object.keys(held), ...Object.keys(args).filter((name) => args[name] !== undefined)];
  return names.every((name) => {
    if (free.includes(name)) return !texts.includes(name) || typeof (args[name] ?? "") === "string";
    const [hold, value] = [Object.hasOwn(held, name) && held[name], Object.hasOwn(args, name) ? args[name] : undefined];
    if (!hold || value === undefined) return false;
    if (hold.is === "value") return digestJson(value) === digestJson(hold.value);
    if (typeof value !== "string") return false;
    return hold.is === "on_host" ? siteOf(name, value) === hold.value : isInFolder(value, hold.value);
  });
}

function holdOf(name: string, value: Json): Hold {
  const site = typeof value === "string" && siteOf(name, value);
  if (site) return { is: "on_host", value: site };
  const folder = typeof value === "string" && folderOf(name, value);
  return folder ? { is: "in_folder", value: folder } : { is: "value", value };
}

/** The scheme and host of a value that is one address and nothing else. One inside another leads to a second host. */
function siteOf(name: string, value: string): string | undefined {
  const [scheme = ""] = /^https?:\/\//i.exec(value) ?? [];
  if (/[\s\p{C}]/u.test(value) || kindOfName(name) !== "web") return undefined;
  const [first, ...others] = targetsIn(value, "web");
  if (!first || isUnclear(first) || others.some((other) => nameOf(other) !== nameOf(first))) return undefined;
  return scheme || /^[^/:]+(:\d+)?(\/|$)/.test(value) ? scheme.toLowerCase() + nameOf(first) : undefined;
}

/** Marks that a shell, a glob, a URL or another system could read as a way out of a folder. */
const ODD_PATH = /[\\%$`;|&<>*?{}[\]:"\p{C}]/u;

const normalised = (path: string) => posix.normalize(path).replace(/(?<=.)\/$/, "");

/** By the argument's name, since the value of a `command` can look like a path too. */
function folderOf(name: string, value: string): string | undefined {
  const kind = kindOfName(name);
  const isPath = (kind === "path" && /[./]/.test(value)) || (kind === "place" && /^(~|\.)?\//.test(value));
  if (!isPath) return undefined;
  const folder = posix.dirname(normalised(value));
  return isInFolder(value, folder) ? folder : undefined;
}

function isInFolder(value: string, folder: string): boolean {
  // The path is sent as it is, and behind a link `..` leads elsewhere than it seems to.
  if (ODD_PATH.test(value) || value !== value.trim() || value.split("/").includes("..")) return false;
  const path = normalised(value);
  const start = folder === "." ? "" : folder.replace(/\/?$/, "/");
  if (!path.startsWith(start)) return false;
  const steps = path.slice(start.length).split("/");
  // Hidden names are where programs keep their settings, hooks and keys.
  return steps.every((step) => /^[^.~]/.test(step)) && (steps.length === 1 || !ROOTS.includes(folder));
}
