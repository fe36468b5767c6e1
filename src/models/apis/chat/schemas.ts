// A tool's schema as backends take it. This is only the model's copy: arguments are checked against the original.
import { isJsonObject, type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";

const UNIONS = ["anyOf", "oneOf", "allOf"];
/** Keywords whose value is a schema or a list of them; and those whose value has a schema for each name. */
const HOLDS_SCHEMAS = new Set([...UNIONS, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else"]);
const NAMES_SCHEMAS = new Set(["properties", "patternProperties", "$defs", "definitions"]);
const CLASSES: Readonly<Record<string, string>> = { d: "0-9", w: "A-Za-z0-9_", s: " \\t\\n\\r" };
/** What llama.cpp's grammars lack: lookarounds, lazy repeats, and escaped letters but for these. */
const BEYOND_GRAMMARS = /\(\?|[*+?}]\?|\\[^\Wtnr]/;

/** Spelt out, the class would make a range with it. */
const DASH_BY_A_CLASS = /\[[^[\]]*(\\[dws]-[^\]]|[^[]-\\[dws])/;
/** Each branch can refer to one large schema, and would have it read again. */
const MAX_BRANCHES = 64;

export type Patterns = "keep" | "mend" | "drop";

export function mendTool(tool: JsonObject, patterns: Patterns): JsonObject {
  const definition = objectOf(tool.function);
  // A strict schema is a promise to the client about what the model writes.
  if (!isJsonObject(definition.parameters) || definition.strict === true) return tool;
  const parameters = mendSchema(asOneObject(definition.parameters), patterns);
  return parameters === definition.parameters ? tool : { ...tool, function: { ...definition, parameters } };
}

/** OpenAI and Anthropic want one object at the top. That of a union has every property, and requires what all of it does. */
function asOneObject(schema: JsonObject): JsonObject {
  const { anyOf, oneOf, allOf, not, enum: values, $ref, ...own } = schema;
  if (![anyOf, oneOf, allOf, not, values, $ref].some(Boolean)) return schema;
  const resolve = (branch: JsonObject) => {
    const [, holder = "", name = ""] = textOf(branch.$ref).split("/");
    return { ...objectOf(objectOf(schema[holder])[name]), ...branch };
  };
  const either = [...objectsOf(anyOf), ...objectsOf(oneOf)].slice(0, MAX_BRANCHES).map(resolve);
  const all = [own, ...objectsOf(allOf).slice(0, MAX_BRANCHES), ...($ref ? [{ $ref }] : [])].map(resolve);

  const choices = new Map<string, Map<string, Json | undefined>>();
  for (const [name, property] of [...all, ...either].flatMap(({ properties }) => Object.entries(objectOf(properties))))
    choices.set(name, (choices.get(name) ?? new Map()).set(JSON.stringify(property), property));
  const properties = [...choices].map(([name, kinds]) => {
    const [first, ...others] = kinds.values();
    return [name, others.length > 0 ? { anyOf: [first, ...others] } : first];
  });

  const requiredBy = ({ required }: JsonObject) => (Array.isArray(required) ? required.map(textOf) : []);
  const byEach = either.map(requiredBy);
  const shared = byEach
    .map((names) => new Set(names))
    .reduce((left, names) => left.filter((name) => names.has(name)), byEach[0] ?? []);
  const options = byEach.filter(({ length }) => length > shared.length).map((names) => names.join(" and "));
  const hint = options.length > 1 && options.length === either.length && `Give ${options.join("; or ")}.`;
  return {
    ...own,
    type: "object",
    description: [own.description, hint].filter(Boolean).join(" ") || undefined,
    properties: Object.fromEntries(properties),
    required: [...new Set([...all.flatMap(requiredBy), ...shared])],
  };
}

/** Returns the very same value where there is nothing to mend. */
function mendSchema(schema: Json | undefined, patterns: Patterns): Json | undefined {
  const mend = (part: Json | undefined) => mendSchema(part, patterns);
  if (Array.isArray(schema)) {
    const mended = schema.map(mend) as Json[];
    return mended.some((part, index) => part !== schema[index]) ? mended : schema;
  }
  if (!isJsonObject(schema)) return schema;
  const mended = mapValues(schema, (value, key) =>
    HOLDS_SCHEMAS.has(key)
      ? mend(value)
      : NAMES_SCHEMAS.has(key) && isJsonObject(value)
        ? mapValues(value, mend)
        : value,
  );
  const isList = schema.type === "array" || (Array.isArray(schema.type) && schema.type.includes("array"));
  if (isList && !schema.items) return { ...mended, items: {} };
  return typeof schema.pattern === "string" && patterns !== "keep"
    ? withPattern(mended, schema.pattern, patterns)
    : mended;
}

function mapValues(object: JsonObject, change: (value: Json | undefined, key: string) => Json | undefined): JsonObject {
  let changed: Record<string, Json | undefined> | undefined;
  for (const key in object) {
    const value = change(object[key], key);
    if (value === object[key]) continue;
    changed ??= { ...object };
    changed[key] = value;
  }
  return changed ?? object;
}

/** A pattern that a grammar cannot hold becomes words, so that the model still knows it. */
function withPattern(schema: JsonObject, given: string, patterns: Patterns): JsonObject {
  const inClass = (text: string) => text.replace(/\\(.)/g, (whole, letter) => CLASSES[letter] ?? whole);
  const pattern = given.replace(/\[(?:\\.|[^\]\\])*(?:\]|\\?$)|\\./gs, (token) =>
    token.startsWith("[") || inClass(token) === token ? inClass(token) : `[${inClass(token)}]`,
  );
  if (
    patterns === "mend" &&
    /^\^.*\$$/s.test(pattern) &&
    !BEYOND_GRAMMARS.test(pattern) &&
    !DASH_BY_A_CLASS.test(given)
  )
    return pattern === given ? schema : { ...schema, pattern };
  return {
    ...schema,
    pattern: undefined,
    description: `${textOf(schema.description)} It must match /${given}/.`.trim(),
  };
}
