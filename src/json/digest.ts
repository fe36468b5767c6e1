import { hash } from "node:crypto";
import { isJsonObject, type Json, stringifyJson } from "./value.ts";

/** A SHA-256, in hex, that two values share when they differ in nothing but the order of their keys. */
export function digestJson(value: Json): string {
  return hash("sha256", sortedJson(value));
}

/** The text with its keys in order. Not RFC 8785, which would round long numbers and so let two different calls pass for one. */
export function sortedJson(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  if (!isJsonObject(value)) return stringifyJson(value);
  const members = Object.keys(value)
    .sort()
    .flatMap((key) => (value[key] === undefined ? [] : `${JSON.stringify(key)}:${sortedJson(value[key])}`));
  return `{${members.join(",")}}`;
}
