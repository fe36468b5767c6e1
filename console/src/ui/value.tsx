import { isJsonObject, type Json, stringifyJson } from "../../../src/lib/json/value.ts";
import { escapeInvisible, escapeLine } from "../../../src/lib/text/escape.ts";

/**
 * A JSON value, whole. A string keeps its quotes, so that "5" is not taken for 5, and one of several lines is shown
 * as those lines beside a rule, so that none of them can pass for another field.
 */
export function Value({ value }: { value: Json }) {
  if (!isJsonObject(value) || Object.keys(value).length === 0) return <Field value={value} />;
  return (
    <dl className="value">
      {Object.entries(value).map(([key, field = null]) => (
        <div key={key}>
          <dt>
            <code className="words">{/^[\w./-]+$/.test(key) ? key : escapeLine(JSON.stringify(key))}</code>
          </dt>
          <dd>
            <Field value={field} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Field({ value }: { value: Json }) {
  if (typeof value === "string" && value.includes("\n"))
    return <pre className="words lines">{escapeInvisible(value)}</pre>;
  return <pre className="words">{escapeInvisible(stringifyJson(value, 2))}</pre>;
}
