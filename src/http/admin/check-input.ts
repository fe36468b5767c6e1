import type { z } from "zod";
import { PropylonError } from "../../core/index.ts";

const TYPES: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  record: "an object",
};

const UNITS: Readonly<Record<string, string>> = { string: "character", array: "item" };

const FORMATS: Readonly<Record<string, string>> = {
  date: "a date, such as 2026-03-31",
  datetime: "a time, such as 2026-03-31T09:00:00Z",
};

/** The `part` of a request, held to its schema. An error names each field, and says what is wrong in words fit for a form. */
export function checked(schema: z.ZodType, input: unknown, part: string): unknown {
  const parsed = schema.safeParse(input, { error: inPlainWords });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join(".") || `The ${part}`}: ${message}`);
  throw new PropylonError("invalid", `${problems.join("; ")}. Nothing was done.`);
}

/** A schema's own message comes before these. */
function inPlainWords(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return issue.input === undefined ? "is missing" : `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `must be one of ${issue.values.join(", ")}`;
    case "invalid_format":
      return FORMATS[issue.format] ? `must be ${FORMATS[issue.format]}` : "is not in the right form";
    case "too_small":
      return bound(issue.inclusive ? "at least" : "more than", issue.minimum, UNITS[issue.origin]);
    case "too_big":
      return bound(issue.inclusive ? "at most" : "less than", issue.maximum, UNITS[issue.origin]);
    case "unrecognized_keys":
      return `has no field named ${issue.keys.map((key) => JSON.stringify(key)).join(" or ")}`;
    default:
      return "is not valid";
  }
}

function bound(side: string, limit: number | bigint, unit: string | undefined): string {
  return unit ? `must have ${side} ${limit} ${unit}${limit === 1 ? "" : "s"}` : `must be ${side} ${limit}`;
}
