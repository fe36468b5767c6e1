import { isDeepStrictEqual } from "node:util";
import { isJsonObject, type Json, type JsonObject, objectOf, textOf } from "../../../lib/json/index.ts";
import { isAlias } from "../../lanes/address.ts";
import { applyEdits, parseConfig } from "./apply-edits.ts";
import type { Edit } from "./edits.ts";

/** A config's text as it would be without us, and as we left it. */
export interface Connection {
  readonly before: string;
  readonly after: string;
}

type Value = Json | undefined;

export const isLaneModel = (model: Value): boolean => /\/lanes\/\d+\/v1$/.test(textOf(objectOf(model).base_url));

export const hasLanes = ({ model, mcp_servers }: JsonObject): boolean =>
  isLaneModel(model) || Object.keys(objectOf(mcp_servers)).some(isAlias);

const keysOf = (...blocks: Value[]) => [...new Set(blocks.flatMap((block) => Object.keys(objectOf(block))))];

/** Undoes a connection in the text `now`. A setting that has been changed since stays, and is named in `kept`. */
export function takeBack({ before, after }: Connection, now: string, file: string): { text: string; kept: string[] } {
  if (now === after) return { text: before, kept: [] };
  const kept: string[] = [];

  function undo(path: readonly string[], was: Value, ours: Value, present: Value): Value {
    if (isDeepStrictEqual(was, ours)) return present;
    // A lane is of no use without us, whatever has been done to its entry.
    if (isDeepStrictEqual(present, ours) || isDeepStrictEqual(present, was) || isAlias(path.at(-1))) return was;
    const isModel = path.join() === "model";
    if (!isModel && isJsonObject(present) && isJsonObject(ours)) {
      const entries = keysOf(was, ours, present)
        .map((key) => [key, undo([...path, key], objectOf(was)[key], ours[key], present[key])])
        .filter(([, value]) => value !== undefined);
      return entries.length > 0 || isJsonObject(was) ? Object.fromEntries(entries) : was;
    }
    kept.push(path.join("."));
    if (isModel && isJsonObject(present)) return undoModel(was, objectOf(ours), present);
    return Array.isArray(present) ? present.filter((name) => !isAlias(name)) : present;
  }

  const [was, ours] = [before, after].map((text) => parseConfig(text, file).config);
  const { text } = applyEdits(now, file, (present) => editsBetween([], present, undo([], was, ours, present)));
  return { text, kept };
}

/** Its parts belong together: merged one by one, the old provider's key could be sent to the new one's address. */
function undoModel(was: Value, ours: JsonObject, present: JsonObject): JsonObject {
  const changed = Object.fromEntries(
    Object.entries(present).filter(([key, value]) => !isDeepStrictEqual(value, ours[key])),
  );
  if (isLaneModel(present) && present.provider === ours.provider)
    return { ...(typeof was === "string" && was ? { default: was } : objectOf(was)), ...changed };
  return { ...(present.provider !== undefined && { provider: present.provider }), ...changed };
}

/** The smallest edits, so that the comments around them stay. */
function editsBetween(path: readonly string[], from: Value, to: Value): Edit[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (!isJsonObject(from) || !isJsonObject(to)) return [{ path, value: to }];
  return keysOf(from, to).flatMap((key) => editsBetween([...path, key], from[key], to[key]));
}
