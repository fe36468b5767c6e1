// Models make small slips in a call's arguments, and make them again when they are told. Those that leave no doubt about
// what was meant are mended, before any rule or person sees the call. One that was cut off is not: its end is unknown.
import {
  ExactNumber,
  isJsonObject,
  type Json,
  type JsonObject,
  objectOf,
  objectsOf,
  parseJson,
  stringifyJson,
  textOf,
} from "../../lib/json/index.ts";

const MAX_DEPTH = 32;
const STRING_OR_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|,(?=\s*[}\]])/gs;
const WORDS = new Map<string, Json>([
  ["true", true],
  ["false", false],
  ["null", null],
]);

/** The arguments as JSON text that is nearer to `schema`; the very same text if there is nothing to mend. */
export function mendArguments(input: string, schema: JsonObject): string {
  const given = parsed(input);
  const value = given ?? parsed(withoutSlips(input));
  // Some encode the object twice.
  const args = typeof value === "string" ? parsed(value) : value;
  if (!isJsonObject(args)) return input;
  const mended = mend(args, [schema], schema, 0);
  return mended === given ? input : stringifyJson(mended);
}

function parsed(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** A line break in a string, a comma after the last member, brackets after the end, and Python's word for nothing. */
function withoutSlips(input: string): string {
  if (input.trim() === "None") return "{}";
  const escaped = (control: string) => JSON.stringify(control).slice(1, -1);
  const text = input
    .replace(STRING_OR_COMMA, (token) => (token === "," ? "" : token.replace(/\p{Cc}/gu, escaped)))
    .trim();
  const shorter = [0, 1, 2].map((extra) =>
    /^[}\]]*$/.test(text.slice(text.length - extra)) ? text.slice(0, text.length - extra) : "",
  );
  return shorter.find((candidate) => parsed(candidate) !== undefined) ?? input;
}

/** `schemas` and all that they refer to or choose among. A value may fit any of them. */
function branchesOf(schemas: readonly JsonObject[], root: JsonObject): JsonObject[] {
  const found = new Set(schemas);
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    for (const branch of [anyOf, oneOf, allOf].flatMap(objectsOf)) found.add(branch);
    const [start, ...path] = textOf($ref).split("/");
    const target = start === "#" && path.reduce<Json | undefined>((at, key) => objectOf(at)[key], root);
    if (isJsonObject(target)) found.add(target);
  }
  return [...found];
}

function typeOf(value: Json): string {
  if (value === null) return "null";
  if (value instanceof ExactNumber) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Undefined when one of the branches takes any type. */
function typesOf(branches: readonly JsonObject[]): Set<Json> | undefined {
  const types = branches.flatMap(({ type, nullable, enum: values, const: only, $ref, anyOf, oneOf, allOf }): Json[] => {
    const listed = Array.isArray(values) ? values : only === undefined ? [] : [only];
    const own = type ? [type].flat() : listed.map(typeOf);
    if (own.length === 0 && !($ref || anyOf || oneOf || allOf)) return ["any"];
    return [...own.map((name) => (name === "integer" ? "number" : name)), ...(nullable === true ? ["null"] : [])];
  });
  return types.length === 0 || types.includes("any") ? undefined : new Set(types);
}

function mend(given: Json, schemas: readonly JsonObject[], root: JsonObject, depth: number): Json {
  if (schemas.length === 0 || depth > MAX_DEPTH) return given;
  const branches = branchesOf(schemas, root);
  const types = typesOf(branches);
  const value = !types || types.has(typeOf(given)) ? given : convert(given, types);

  if (Array.isArray(value)) {
    const inner = branches.map(({ items, prefixItems }) => (prefixItems ? null : items)).filter(isJsonObject);
    const items = value.map((item) => mend(item, inner, root, depth + 1));
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value).map(([key, item = null]): [string, Json | undefined] => {
    const inner = objectsOf(branches.map(({ properties }) => objectOf(properties)[key] ?? null));
    const isRequired = branches.some(({ required }) => Array.isArray(required) && required.includes(key));
    // A model that means to leave an argument out may write null.
    const isLeftOut = item === null && !isRequired && typesOf(branchesOf(inner, root))?.has("null") === false;
    return [key, isLeftOut ? undefined : mend(item, inner, root, depth + 1)];
  });
  return members.some(([key, item]) => item !== value[key]) ? Object.fromEntries(members) : value;
}

function convert(value: Json, types: ReadonlySet<Json>): Json {
  const text = textOf(value).trim();
  const meant = WORDS.has(text.toLowerCase()) ? WORDS.get(text.toLowerCase()) : parsed(text);
  if (meant !== undefined && types.has(typeOf(meant))) return meant;
  if (types.has("string") && typeOf(value) === "number") return stringifyJson(value);
  // Text that opens like a list and is none, or that stands for nothing, was not meant as a list's only item.
  const isItem = value !== null && !(typeof value === "string" && /^(\[|$|(null|none)$)/i.test(text));
  return types.has("array") && isItem ? [value] : value;
}
