import { isDeepStrictEqual } from "node:util";
import { type Document, parseDocument, visit, type YAMLMap } from "yaml";
import { PropylonError } from "../../../core/index.ts";
import { isJsonObject, type Json, type JsonObject, objectOf } from "../../../lib/json/index.ts";
import { setInYaml, yamlText } from "../../../lib/text/yaml.ts";
import type { Edit } from "./edits.ts";

/** Hermes reads YAML 1.1, in which a bare `off` is false. */
export const HERMES_YAML = { version: "1.1", uniqueKeys: false, aliasDuplicateObjects: false } as const;

export function parseConfig(text: string, file: string): { document: Document; config: JsonObject } {
  const document = parseDocument(text, HERMES_YAML);
  const [error] = document.errors;
  const config: unknown = error ? undefined : (document.toJS() ?? {});
  if (isJsonObject(config)) return { document, config };
  // The parser's own message quotes the line, which may hold a key.
  const where = error?.linePos ? ` (line ${error.linePos[0].line})` : "";
  throw new PropylonError("settings", `${file} is not a YAML mapping${where}. Nothing was changed.`);
}

/** Edits a config's text and keeps its comments. `made` holds the edits that changed something. */
export function applyEdits(text: string, file: string, editsFor: (config: JsonObject) => readonly Edit[]) {
  const { document, config } = parseConfig(text, file);
  const made = editsFor(config).filter((edit) => isNeeded(edit, config));
  if (made.length === 0) return { text, made };

  // An edit must neither reach the other users of an anchor, nor leave them without it.
  visit(document, { Alias: (_, alias) => document.createNode(alias.resolve(document)?.toJS(document)) });
  visit(document, { Map: (_, map) => keepLastOfEachKey(map) });
  for (const { path, value } of made) setInYaml(document, path, value);
  const edited = yamlText(document);

  // A key that comes from a YAML merge (`<<`) survives its removal, and could be a way around the meter.
  const after = parseConfig(edited, file).config;
  const missed = made.find((edit) => !edit.soft && isNeeded(edit, after));
  if (missed)
    throw new PropylonError("settings", `${file}: remove ${missed.path.join(".")} by hand. Nothing was changed.`);
  return { text: edited, made };
}

export const valueAt = (config: JsonObject, path: readonly string[]): Json | undefined =>
  path.reduce<Json | undefined>((block, key) => objectOf(block)[key], config);

function isNeeded({ path, value, soft }: Edit, config: JsonObject): boolean {
  const present = valueAt(config, path);
  return soft ? present === undefined || present === null : !isDeepStrictEqual(present, value);
}

// Of two keys with one name Hermes reads the last, and an edit would go to the first.
function keepLastOfEachKey(map: YAMLMap): void {
  const keys = map.items.map(({ key }) => String(key));
  map.items = map.items.filter((_, index) => keys.lastIndexOf(keys[index] ?? "") === index);
}
