// Chat-completion bodies come from Hermes and from backends, and neither keeps to the format. These read them leniently.
import { isJsonObject, type Json, type JsonObject } from "../../json/value.ts";

export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

export const objectsOf = (value: Json | undefined): JsonObject[] =>
  Array.isArray(value) ? value.filter(isJsonObject) : [];

export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");
