import { type Json, stringifyJson } from "../../../src/lib/json/value.ts";
import { escapeLine } from "../../../src/lib/text/escape.ts";

/** The start of a call's arguments, on one line. It tells requests apart, and is never enough to decide on. */
export function Preview({ args }: { args: Readonly<Record<string, unknown>> }) {
  const fields = Object.entries(args).map(
    ([name, value]) =>
      `${name}: ${typeof value === "string" ? value.replace(/\s+/g, " ") : stringifyJson(value as Json)}`,
  );
  return <code className="excerpt soft">{escapeLine(fields.join(", ")) || "No arguments"}</code>;
}
