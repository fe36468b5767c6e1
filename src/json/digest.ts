import { hash } from "node:crypto";
import { isJsonObject, type Json, stringifyJson } from "./value.ts";

/** A SHA-256, in hex, that two values share when they differ in nothing but the order of their keys. */
export function digestJson(value: Json): string {
  return hash("sha256", sortedJson(value));
}

/** RFC 8785, but that an `ExactNumber` keeps its digits: rounded, two different calls could pass for one. */
export function sortedJson(value: Json): string {
  if (typeof value !== "object") return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  if (!isJsonObject(value)) return stringifyJson(value);
  const members: string[] = [];
  for (const key of Object.keys(value).sort()) {
    const item = value[key];
    if (item !== undefined) members.push(`${JSON.stringify(key)}:${sortedJson(item)}`);
  }
  return `{${members.join(",")}}`;
}
