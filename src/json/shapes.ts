// Agents, backends and servers do not always keep to their formats. These read what is there, and take the rest as empty.
import { parseJson } from "./parse.ts";
import { isJsonObject, type Json, type JsonObject } from "./value.ts";

export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

export const objectsOf = (value: Json | undefined): JsonObject[] =>
  Array.isArray(value) ? value.filter(isJsonObject) : [];

export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

/** Undefined for any text that is not one JSON object, as `parseJson` reads it. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
