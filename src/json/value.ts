export type Json = null | boolean | number | ExactNumber | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

// Unguessable, so that no string a client sends can pose as a number. Short, since each such number carries it.
const MARK = `${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}:`;
const MARKED = new RegExp(`"${MARK}([-+.\\deE]+)"`, "g");

/** A number whose digits a double would change, such as `9007199254740993` or `1.10`. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  /** Node 20 has no `JSON.rawJSON`, so the digits travel as a marked string until `restoreDigits` unquotes them. */
  toJSON(): string {
    return MARK + this.digits;
  }
}

/** Mends text that `JSON.stringify` made of a value with exact numbers in it. */
function restoreDigits(text: string): string {
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

/** `JSON.stringify`, keeping every digit. */
export function stringifyJson(value: unknown, indent?: number): string {
  return restoreDigits(JSON.stringify(value, undefined, indent));
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** Rebuilds `value` with each leaf passed through `change`, and each key through `changeKey`. Untouched branches are shared. */
export function mapLeaves(value: Json, change: (leaf: Json) => Json, changeKey?: (key: string) => string): Json {
  if (typeof value !== "object") return change(value);
  if (Array.isArray(value)) {
    const items = value.map((item) => mapLeaves(item, change, changeKey));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isJsonObject(value)) return change(value);
  const keys = Object.keys(value);
  let changed: [string, Json | undefined][] | undefined;
  for (const key of keys) {
    const item = value[key];
    const newKey = changeKey ? changeKey(key) : key;
    const newItem = item === undefined ? item : mapLeaves(item, change, changeKey);
    if (newKey !== key || newItem !== item)
      changed ??= keys.slice(0, keys.indexOf(key)).map((kept) => [kept, value[kept]]);
    changed?.push([newKey, newItem]);
  }
  return changed ? Object.fromEntries(changed) : value;
}

/** Passes every string in `value`, keys included, through `change`. */
export function mapText<Value extends Json>(value: Value, change: (text: string) => string): Value {
  return mapLeaves(value, (leaf) => (typeof leaf === "string" ? change(leaf) : leaf), change) as Value;
}

/** The value as `JSON.parse` would read it, for code that computes with it. Never send this copy on. */
export function withDoubles(value: Json): Json {
  return mapLeaves(value, (leaf) => (leaf instanceof ExactNumber ? Number(leaf.digits) : leaf));
}
