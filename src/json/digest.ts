import { hash } from "node:crypto";
import { isJsonObject, type Json, stringifyJson } from "./value.ts";

/** A SHA-256, in hex, that two values share when they differ in nothing but the order of their keys. */
export function digestJson(value: Json): string {
  return hash("sha256", sorted(value));
}

// Not RFC 8785, which would round long numbers and so let two different calls pass for one.
function sorted(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(sorted).join(",")}]`;
  if (!isJsonObject(value)) return stringifyJson(value);
  const members = Object.keys(value)
    .sort()
    .flatMap((key) => (value[key] === undefined ? [] : `${JSON.stringify(key)}:${sorted(value[key])}`));
  return `{${members.join(",")}}`;
}
