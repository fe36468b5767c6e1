import { chmodSync, chownSync, statSync } from "node:fs";
import { join } from "node:path";
import { PropylonError } from "../core/index.ts";
import { writeWhole } from "../lib/files.ts";
import { readText } from "./read-text.ts";

const ASSIGNMENT =
  /[^\S\n]*(?:export[^\S\n]+)?([A-Za-z_]\w*)[^\S\n]*=(?:[^\S\n]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')[^\S\n]*(?:#[^\n]*)?|(?![^\S\n]*["'])([^\n]*))(?:\n|$)/sy;
const NOTHING = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const ESCAPES: Record<string, string> = { n: "\n", '"': '"', "\\": "\\", $: "$", "`": "`" };

export type Env = Readonly<Record<string, string | undefined>>;

/** Reads `NAME=value` lines. Libraries skip a line that they cannot read, which would lose a setting silently; this refuses it. */
export function parseEnvFile(text: string, file: string): Map<string, string> {
  const values = new Map<string, string>();
  for (const { name, value } of linesOf(text, file)) if (name) values.set(name, value);
  return values;
}

/** The text with these values at its end. An earlier line for one of them goes, unless it is to be kept; all others stay. */
export function withValues(
  text: string,
  file: string,
  values: ReadonlyMap<string, string>,
  { keepEarlier = false } = {},
): string {
  const kept = [...linesOf(text, file)].filter(({ name = "" }) => keepEarlier || !values.has(name));
  return [
    ...kept.map(({ whole }) => (whole.endsWith("\n") ? whole : `${whole}\n`)),
    ...[...values].map(([name, value]) => `${name}=${quoted(value)}\n`),
  ].join("");
}

/** In a form that a shell and systemd read the same way. */
function quoted(value: string): string {
  if (/^[\w@%+=:,./-]*$/.test(value)) return value;
  return value.includes("'") ? `"${value.replace(/["\\$`]/g, "\\$&")}"` : `'${value}'`;
}

function* linesOf(text: string, file: string): Generator<{ whole: string; name: string | undefined; value: string }> {
  for (let at = 0; at < text.length; ) {
    NOTHING.lastIndex = ASSIGNMENT.lastIndex = at;
    const match = NOTHING.exec(text) ?? ASSIGNMENT.exec(text);
    const slip = /^\s*[“”‘’`]|\p{Cf}/u.test(match?.[4] ?? "");
    if (!match || slip) {
      const line = text.slice(0, at).split("\n").length;
      throw new PropylonError(
        "settings",
        `${file}:${line}: expected NAME=value. Look for ${slip ? "curly quotes, backticks or an invisible character" : "a missing = or an unclosed quote"}.`,
      );
    }
    const [whole, name, doubleQuoted, singleQuoted, bare = ""] = match;
    const unescaped = doubleQuoted?.replace(/\\(.)/g, (pair, letter) => ESCAPES[letter] ?? pair);
    yield { whole, name, value: unescaped ?? singleQuoted ?? bare.replace(/\s#.*/, "").trim() };
    at += whole.length;
  }
}

/** Sets values in the `.env` of a folder. A service may go on reading it as its owner or through its group, and nobody else. */
export function saveEnv(folder: string, values: ReadonlyMap<string, string>, options?: { keepEarlier: boolean }): void {
  const file = join(folder, ".env");
  const before = statSync(file, { throwIfNoEntry: false });
  writeWhole(file, withValues(before ? readText(file) : "", file, values, options), {
    mode: 0o600,
    prepare(draft) {
      if (!before) return;
      chownSync(draft, before.uid, before.gid);
      // A file that everyone could read has a group that nobody chose.
      if ((before.mode & 0o007) === 0) chmodSync(draft, before.mode & 0o770);
    },
  });
}
