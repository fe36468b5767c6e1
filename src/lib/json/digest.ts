import { hash } from "node:crypto";
import { type Json, writeJson } from "./value.ts";

/** Every log entry is sorted, and so few are sorted by insertion before the engine's sort has set itself up. */
const FEW_KEYS = 24;

/** A SHA-256, in hex, that two values share when they differ in nothing but the order of their keys. */
export function digestJson(value: Json): string {
  return hash("sha256", sortedJson(value));
}

/** RFC 8785, but that an `ExactNumber` keeps its digits: rounded, two different calls could pass for one. */
export function sortedJson(value: Json): string {
  return writeJson(value, sortedKeys);
}

function sortedKeys(value: object): string[] {
  const keys = Object.keys(value);
  if (keys.length > FEW_KEYS) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next] as string;
    let at = next;
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string;
    keys[at] = key;
  }
  return keys;
}
