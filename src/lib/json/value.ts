export type Json = null | boolean | number | ExactNumber | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

const MET_DIGITS = Symbol("an exact number");
let engineIsWriting = false;

/** A number whose digits a double would change, such as `9007199254740993` or `1.10`. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  /** Node 20 has no `JSON.rawJSON`, so this stops the engine, and `stringifyJson` starts again by itself. */
  toJSON(): number {
    if (engineIsWriting) throw MET_DIGITS;
    return Number(this.digits);
  }
}

/** `JSON.stringify`, keeping every digit. */
export function stringifyJson(value: unknown, indent = 0): string {
  const before = engineIsWriting;
  engineIsWriting = true;
  try {
    return indent > 0 ? JSON.stringify(value, undefined, indent) : JSON.stringify(value);
  } catch (thrown) {
    if (thrown !== MET_DIGITS) throw thrown;
  } finally {
    engineIsWriting = before;
  }
  return writeJson(value, Object.keys, " ".repeat(indent), indent > 0 ? "\n" : "");
}

/** Any character but those that JSON writes as they are. */
const ESCAPED = /[^ !#-[\]-\ud7ff]/;

// For a short string the test is quicker than the engine.
const quoted = (text: string) => (text.length > 200 || ESCAPED.test(text) ? JSON.stringify(text) : `"${text}"`);

/** JSON text with every digit, and with keys in the order of `keysOf`. `margin` starts each line, and grows by `step`. */
export function writeJson(value: unknown, keysOf: (value: object) => string[], step = "", margin = ""): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "number" && Number.isFinite(value)) return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (value instanceof ExactNumber) return value.digits;
  if ("toJSON" in value && typeof value.toJSON === "function") return writeJson(value.toJSON(), keysOf, step, margin);

  const inner = margin + step;
  if (Array.isArray(value)) {
    const items = value.map((item) => writeJson(item, keysOf, step, inner));
    return items.length === 0 ? "[]" : `[${inner}${items.join(`,${inner}`)}${margin}]`;
  }
  const colon = step === "" ? ":" : ": ";
  let members = "";
  for (const key of keysOf(value)) {
    const item = (value as Record<string, unknown>)[key];
    if (item === undefined) continue;
    members += (members === "" ? inner : `,${inner}`) + quoted(key) + colon + writeJson(item, keysOf, step, inner);
  }
  return members === "" ? "{}" : `{${members}${margin}}`;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** Rebuilds `value` with each leaf passed through `change`, and each key through `changeKey`. Untouched branches are shared. */
export function mapLeaves(value: Json, change: (leaf: Json) => Json, changeKey?: (key: string) => string): Json {
  if (typeof value !== "object") return change(value);
  if (Array.isArray(value)) {
    let changed: Json[] | undefined;
    for (let index = 0; index < value.length; index++) {
      const item = mapLeaves(value[index], change, changeKey);
      if (item === value[index]) continue;
      changed ??= value.slice();
      changed[index] = item;
    }
    return changed ?? value;
  }
  if (!isJsonObject(value)) return change(value);
  let changed: Record<string, Json | undefined> | undefined;
  let renames = false;
  for (const key in value) {
    const item = value[key];
    const newItem = item === undefined ? item : mapLeaves(item, change, changeKey);
    if (changeKey && changeKey(key) !== key) renames = true;
    if (newItem === item) continue;
    changed ??= { ...value };
    changed[key] = newItem;
  }
  if (!changeKey || !renames) return changed ?? value;
  const members = new Map<string, Json | undefined>();
  for (const [key, item] of Object.entries(changed ?? value)) {
    const newKey = changeKey(key);
    let free = newKey;
    // Two keys that became one would lose a member.
    for (let count = members.size; free !== key && (members.has(free) || Object.hasOwn(value, free)); count++)
      free = `${newKey} ${count}`;
    members.set(free, item);
  }
  return Object.fromEntries(members);
}

/** Passes every string in `value`, keys included, through `change`. */
export function mapText<Value extends Json>(value: Value, change: (text: string) => string): Value {
  return mapLeaves(value, (leaf) => (typeof leaf === "string" ? change(leaf) : leaf), change) as Value;
}

/** The value as `JSON.parse` would read it, for code that computes with it. Never send this copy on. */
export function withDoubles(value: Json): Json {
  return mapLeaves(value, (leaf) => (leaf instanceof ExactNumber ? Number(leaf.digits) : leaf));
}

export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

export const objectsOf = (value: Json | undefined): JsonObject[] =>
  Array.isArray(value) ? value.filter(isJsonObject) : [];

export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

/** JSON Merge Patch (RFC 7396): objects are merged, a null removes its key, and anything else takes the old value's place. */
export function mergePatch(target: JsonObject, patch: JsonObject | undefined): JsonObject {
  if (!patch) return target;
  const changes = Object.entries(patch).map(([key, value]) => [
    key,
    isJsonObject(value) ? mergePatch(objectOf(target[key]), value) : (value ?? undefined),
  ]);
  return { ...target, ...Object.fromEntries(changes) };
}
