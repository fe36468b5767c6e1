import { posix } from "node:path";
import { digestJson, type Json, type JsonObject } from "../../lib/json/index.ts";
import { kindOfName } from "../../policy/argument-names.ts";
import { nameOf, targetsIn } from "../../policy/web-addresses.ts";

/** What one argument of a later call must be. */
export type Hold =
  { readonly is: "value"; readonly value: Json } | { readonly is: "in_folder" | "on_host"; readonly value: string };

/** An argument that is neither held nor free must be absent. */
export type Holds = { readonly held: Readonly<Record<string, Hold>>; readonly free: readonly string[] };

const CONTENT = ["text", "content", "body", "subject", "title"];

/** The arguments of a call that are plainly content. A `body` with fields of its own can name a recipient, and is not. */
export const contentIn = (args: JsonObject): string[] => CONTENT.filter((name) => typeof args[name] === "string");

export function holdsFor(args: JsonObject, free: readonly string[]): Holds {
  const held = Object.entries(args).filter(([name, value]) => value !== undefined && !free.includes(name));
  return { held: Object.fromEntries(held.map(([name, value = null]) => [name, holdOf(name, value)])), free };
}

export function keepsTo({ held, free }: Holds, args: JsonObject): boolean {
  const names = [...Object.keys(held), ...Object.keys(args).filter((name) => args[name] !== undefined)];
  return names.every((name) => {
    if (free.includes(name)) return true;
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
  if (/[\s\p{C}]/u.test(value) || !(scheme || kindOfName(name) === "web")) return undefined;
  const [host, ...others] = new Set(targetsIn(value, "web").map(nameOf));
  const isPlain = host !== undefined && others.length === 0 && !host.startsWith('"');
  return isPlain && (scheme || /^[^/:]+(:\d+)?(\/|$)/.test(value)) ? scheme.toLowerCase() + host : undefined;
}

/** Marks that a shell, a glob, a URL or another system could read as a way out of a folder. */
const ODD_PATH = /[\\%$`;|&<>*?{}[\]:"\p{C}]/u;

const normalised = (path: string) => posix.normalize(path).replace(/(?<=.)\/$/, "");

/** By the argument's name, since the value of a `command` can look like a path too. */
function folderOf(name: string, value: string): string | undefined {
  const kind = kindOfName(name);
  const isPath = kind === "path" || (kind === "place" && /^(~|\.)?\//.test(value));
  if (!isPath || value === "") return undefined;
  const folder = posix.dirname(normalised(value));
  return isInFolder(value, folder) ? folder : undefined;
}

function isInFolder(value: string, folder: string): boolean {
  // `~/../x` would lose its `~`.
  if (ODD_PATH.test(value) || value !== value.trim() || (value.includes("~") && value.includes(".."))) return false;
  const path = normalised(value);
  const start = folder === "." ? "" : folder.replace(/\/?$/, "/");
  if (!path.startsWith(start)) return false;
  const steps = path.slice(start.length).split("/");
  // Hidden names are where programs keep their settings, hooks and keys. And below a root lies everything.
  return steps.every((step) => /^[^.~]/.test(step)) && (steps.length === 1 || ![".", "/", "~"].includes(folder));
}
