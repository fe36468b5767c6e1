export const code = (text) => `\`${text}\``;

export function table(header, rows) {
  const line = (cells) =>
    `| ${cells.map((cell = "") => cell.replaceAll("|", "\\|").replaceAll("\n", " ")).join(" | ")} |`;
  return [line(header), `|${"---|".repeat(header.length)}`, ...rows.map(line)].join("\n");
}

const WORDS = { string: "text", integer: "whole number", boolean: "true or false", array: "list", object: "mapping" };

function typeOf(schema) {
  const choices = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (choices) return [...new Set(choices.map(code))].join(", ");
  if (schema.anyOf)
    return [
      ...new Set(
        schema.anyOf
          .filter(({ type }) => type !== "null")
          .map((one) => (one.properties ? code(`{ ${Object.keys(one.properties).join(", ")} }`) : typeOf(one))),
      ),
    ].join(" or ");
  if (schema.type === "object" && !schema.properties && !schema.additionalProperties?.properties)
    return "names and values";
  if (schema.items?.anyOf) return `list of ${typeOf(schema.items)}`;
  return [schema.type ?? "any"]
    .flat()
    .filter((type) => type !== "null")
    .map((type) => WORDS[type] ?? type)
    .join(" or ");
}

/** Every field of a JSON Schema, those inside lists and named entries too. */
export function fieldsOf(schema, prefix = "") {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    const value = field.default ?? schema.defaults?.[name];
    const empty = value === undefined || /^(\{\}|\[\])$/.test(JSON.stringify(value));
    const shown = empty ? "" : code(typeof value === "string" ? value : JSON.stringify(value));
    const fallback = schema.required?.includes(name) && value === undefined ? "required" : shown;
    return [
      ...new Set(
        schema.anyOf
          .filter(({ type }) => type !== "null")
          .map((one) => (one.properties ? code(`{ ${Object.keys(one.properties).join(", ")} }`) : typeOf(one))),
      ),
    ].join(" or ");
  if (schema.type === "object" && !schema.properties && !schema.additionalProperties?.properties)
    return "names and values";
  if (schema.items?.anyOf) return `list of ${typeOf(schema.items)}`;
  return [schema.type ?? "any"]
    .flat()
    .filter((type) => type !== "null")
    .map((type) => WORDS[type] ?? type)
    .join(" or ");
}

/** Every field of a JSON Schema, those inside lists and named entries too. */
export function fieldsOf(schema, prefix = "") {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    const shown =
      field.default === undefined || /^(\{\}|\[\])$/.test(JSON.stringify(field.default))
        ? ""
        : code(typeof field.default === "string" ? field.default : JSON.stringify(field.default));
    const fallback = schema.required?.includes(name) && field.default === undefined ? "required" : shown;
    return [
      { path, type: typeOf(field), fallback, description: field.description },
      ...fieldsOf(field, `${path}.`),
      ...fieldsOf(field.items ?? {}, `${path}[].`),
      ...fieldsOf(field.additionalProperties || {}, `${path}.NAME.`),
    ];
  });
}
