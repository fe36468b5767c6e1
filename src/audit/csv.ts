import type { Json } from "../lib/json/index.ts";
import { escapeLine } from "../lib/text/escape.ts";
import type { Entry } from "./entry.ts";

const COLUMNS = [
  ...["seq", "time", "event", "caller", "actor", "operator", "job_id", "approval_id"],
  ...["tool", "outcome", "reason", "cost_usd"],
];

/** The byte order mark makes Excel read the file as UTF-8. */
export const CSV_HEADER = `\ufeff${COLUMNS.join(",")},other\r\n`;

/** One entry as a line of RFC 4180. Fields without a column of their own go in the last, as JSON. */
export function csvLine(logged: Entry): string {
  // A job's total is the sum of its calls' costs, which the column already has.
  const entry: Entry =
    logged.event === "job.ended" ? { ...logged, cost_usd: undefined, job_total_usd: logged.cost_usd } : logged;
  const other = Object.entries(entry).filter(([field]) => !COLUMNS.includes(field) && field !== "prev");
  const values = [...COLUMNS.map((column) => entry[column]), other.length > 0 ? Object.fromEntries(other) : null];
  return `${values.map(cell).join(",")}\r\n`;
}

function cell(value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  if (typeof value === "number") return String(value);
  const text = escapeLine(typeof value === "string" ? value : JSON.stringify(value));
  // A spreadsheet runs a cell that starts like a formula, quoted or not. In some countries it also splits cells at ";".
  const defused = text.replace(/(?<=^|;)(?=[\s"]*[-=+@－＝＋＠])/g, "'");
  return `"${defused.replaceAll('"', '""')}"`;
}
