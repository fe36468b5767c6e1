import { randomBytes } from "node:crypto";

export type Json = null | boolean | number | ExactNumber | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

// Unguessable, so that no string a client sends can pose as a number.
const MARK = `exact-${randomBytes(16).toString("hex")}:`;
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
export function restoreDigits(text: string): string {
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

/** `JSON.stringify`, keeping every digit. */
export function stringifyJson(value: unknown, indent?: number): string {
  return restoreDigits(JSON.stringify(value, undefined, indent));
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** Rebuilds `value` with each string, number and other leaf passed through `change`. Untouched branches are shared. */
export function mapLeaves(value: Json, change: (leaf: Json) => Json): Json {
  if (Array.isArray(value)) {
    const items = value.map((item) => mapLeaves(item, change));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isJsonObject(value)) return change(value);
  const entries = Object.entries(value).map(
    ([key, item]) => [key, item === undefined ? item : mapLeaves(item, change)] as const,
  );
  return entries.every(([key, item]) => item === value[key]) ? value : Object.fromEntries(entries);
}

/** The value as `JSON.parse` would read it, for code that computes with it. Never send this copy on. */
export function withDoubles(value: Json): Json {
  return mapLeaves(value, (leaf) => (leaf instanceof ExactNumber ? Number(leaf.digits) : leaf));
}
