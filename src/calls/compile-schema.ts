import { Ajv, type ErrorObject, type FuncKeywordDefinition, type Options } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import draft04 from "ajv-draft-04";
import { type Json, type JsonObject, sortedJson } from "../lib/json/index.ts";
import { linearRegex } from "../lib/text/linear-regex.ts";

/** Says what is wrong with a value, or nothing. */
export type Validator = (value: Json) => string | undefined;

/** A server's pattern runs on a caller's text. RE2 cannot be made to stall, so it gets every pattern that it reads alike. */
function safeRegex(pattern: string): { test(text: string): boolean } {
  try {
    const linear = linearRegex(pattern);
    // Ajv tells patterns apart by their text.
    return Object.assign({ test: (text: string) => linear.test(text) }, { toString: () => pattern });
  } catch {
    try {
      return new RegExp(pattern, "u");
    } catch {
      return new RegExp(pattern);
    }
  }
}

// Servers' schemas are full of private keywords and formats. None of these options changes the arguments.
const OPTIONS: Options = {
  strict: false,
  validateSchema: false,
  validateFormats: false,
  meta: false,
  ownProperties: true,
  logger: false,
  multipleOfPrecision: 9,
  code: { regExp: Object.assign(safeRegex, { code: "safeRegex" }) },
};

/** Ajv's own compares every pair of items, so that one long array would stall the gateway. */
const UNIQUE_ITEMS: FuncKeywordDefinition = {
  keyword: "uniqueItems",
  type: "array",
  errors: false,
  error: { message: "must NOT have duplicate items" },
  validate: (wanted: unknown, items: Json[]) => !wanted || new Set(items.map(sortedJson)).size === items.length,
};

const DRAFTS = [
  { names: /2020-12/, Validator: Ajv2020 },
  { names: /2019-09/, Validator: Ajv2019 },
  { names: /draft-0[67]/, Validator: Ajv },
  { names: /draft-0[34]/, Validator: draft04.default },
];

/** Compiles under the draft that the schema names, or else under the newest that takes it. Throws if none does. */
export function compileSchema({ $schema, $async: _, ...schema }: JsonObject): Validator {
  const named = DRAFTS.filter(({ names }) => names.test(String($schema)));
  let firstError: unknown;
  for (const { Validator } of new Set([...named, ...DRAFTS])) {
    try {
      // An instance of its own, so that two servers' schemas with one `$id` never meet.
      const validate = new Validator(OPTIONS).removeKeyword("uniqueItems").addKeyword(UNIQUE_ITEMS).compile(schema);
      return (value) => (validate(value) ? undefined : describe(validate.errors ?? []));
    } catch (error) {
      firstError ??= error;
    }
  }
  throw firstError;
}

function describe(errors: readonly ErrorObject[]): string {
  const sentences = errors.slice(0, 3).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues;
    return `arguments${instancePath.replaceAll("/", ".")} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
  });
  return sentences.join("; ").slice(0, 1000);
}
