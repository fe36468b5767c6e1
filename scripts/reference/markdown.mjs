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
  if (schema.anyOf) {
    const forms = schema.anyOf.map((one) =>
      one.properties ? code(`{ ${Object.keys(one.properties).join(", ")} }`) : typeOf(one),
    );
    return [...new Set(forms.filter(Boolean))].join(" or ");
  }
  if (
    schema.type === "object" &&
    !schema.properties &&
    !schema.additionalProperties?.properties &&
    !schema.additionalProperties?.oneOf
  )
    return "names and values";
  const types = [schema.type ?? "any"].flat().filter((type) => type !== "null");
  return types.map((type) => WORDS[type] ?? type).join(" or ");
}

function defaultOf(schema, name) {
  const value = schema.properties[name].default ?? schema.defaults?.[name];
  if (value === undefined) return schema.required?.includes(name) ? "required" : "";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text === "{}" || text === "[]" ? "" : code(text);
}

/** Every field of a JSON Schema, those inside lists and named entries too. */
export function fieldsOf(schema, prefix = "") {
  if (schema.oneOf)
    return schema.oneOf.flatMap((one) =>
      fieldsOf(one, prefix).map((field) => ({ ...field, kind: one.properties?.kind?.const })),
    );
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    return [
      { path, type: typeOf(field), fallback: defaultOf(schema, name), description: field.description },
      ...fieldsOf(field, `${path}.`),
      ...fieldsOf(field.items ?? {}, `${path}[].`),
      ...fieldsOf(field.additionalProperties || {}, `${path}.NAME.`),
    ];
  });
}
