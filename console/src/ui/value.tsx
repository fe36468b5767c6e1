import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../src/lib/json/value.ts";
import { escapeInvisible, escapeLine } from "../../../src/lib/text/escape.ts";

/**
 * A JSON value, whole. A string keeps its quotes, so that "5" is not taken for 5, and one of several lines is shown
 * as those lines beside a rule, so that none of them can pass for another field.
 */
export function Value({ value }: { value: Json }) {
  return hasFields(value) ? <Fields value={value} Inner={FieldOrRecords} /> : <Field value={value} />;
}

const hasFields = (value: Json): value is JsonObject => isJsonObject(value) && Object.keys(value).length > 0;

const hasLines = (value: Json | undefined): value is string => typeof value === "string" && value.includes("\n");

function Fields({ value, Inner }: { value: JsonObject; Inner: typeof Field }) {
  return (
    <dl className="value">
      {Object.entries(value).map(([key, field = null]) => (
        <div key={key}>
          <dt>
            <code className="words">{/^[\w./-]+$/.test(key) ? key : escapeLine(JSON.stringify(key))}</code>
          </dt>
          <dd>
            <Inner value={field} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A list of files or edits has texts in it, which as JSON would each be one long line. */
function FieldOrRecords({ value }: { value: Json }) {
  const records = Array.isArray(value) && value.every(hasFields) ? value : [];
  if (!records.some((record) => Object.values(record).some(hasLines))) return <Field value={value} />;
  return (
    <ol className="records">
      {[...records.entries()].map(([place, record]) => (
        <li key={place}>
          <Fields value={record} Inner={Field} />
        </li>
      ))}
    </ol>
  );
}

function Field({ value }: { value: Json }) {
  if (hasLines(value)) return <pre className="words lines">{escapeInvisible(value)}</pre>;
  return <pre className="words">{escapeInvisible(stringifyJson(value, 2))}</pre>;
}
