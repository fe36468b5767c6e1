import type { EntryView } from "../../../../src/http/admin/routes/audit.ts";
import { parseJson } from "../../../../src/lib/json/parse.ts";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../../src/lib/json/value.ts";
import { escapeInvisible } from "../../../../src/lib/text/escape.ts";
import { useApi } from "../../api.ts";
import { Badge } from "../../ui/badge.tsx";
import { Clipped } from "../../ui/clipped.tsx";
import { Name } from "../../ui/text.tsx";
import { CONNECTION } from "./steps.ts";

const fieldsOf = (value: unknown): JsonObject => (isJsonObject(value as Json) ? (value as JsonObject) : {});

function useCall(seq: number) {
  const { data } = useApi<EntryView>(`/audit/entries/${seq}`, { every: false, smooth: true });
  if (data?.state !== "kept") return undefined;
  const { arguments: args, result } = fieldsOf(data.content);
  return { args: fieldsOf(args), result: typeof result === "string" ? result : undefined };
}

export function Host({ seq }: { seq: number }) {
  const { host, port } = useCall(seq)?.args ?? {};
  return <Name>{host ? `${host}:${port}` : CONNECTION}</Name>;
}

/** What one of the agent's own tools was given and, from a `tool.finished` entry, what it gave. */
export function ToolRun({ seq }: { seq: number }) {
  const call = useCall(seq);
  if (!call) return null;
  const { command, code, ...others } = call.args;
  const isCommand = typeof command === "string" && code === undefined;
  const isCode = typeof code === "string" && command === undefined;
  const given = isCommand || isCode ? [isCommand ? `$ ${command}` : code, ...linesOf(others)] : linesOf(call.args);
  const outcome = call.result === undefined ? undefined : outcomeOf(call.result);
  return (
    <div className="run">
      {given.length > 0 && <Block text={given.join("\n")} />}
      {outcome && (
        <div className="output">
          <Block text={outcome.text || "(no output)"} maxLines={isCommand || isCode ? undefined : 4} />
          {outcome.failure && <Badge state="failed" label={outcome.failure} />}
        </div>
      )}
    </div>
  );
}

export function Block({ text, maxLines }: { text: string; maxLines?: number }) {
  return (
    <Clipped text={text.trimEnd()} maxLines={maxLines}>
      {(shown) => <pre className="words">{escapeInvisible(shown)}</pre>}
    </Clipped>
  );
}

function linesOf(fields: JsonObject): string[] {
  return Object.entries(fields).map(([name, value]) => {
    const text = typeof value === "string" ? value.trimEnd() : stringifyJson(value);
    return text.includes("\n") ? `${name}:\n${text.replace(/^/gm, "  ")}` : `${name}: ${text}`;
  });
}

/** Most results are JSON, and that of a command has its `output` and `exit_code`. Opening the step shows all of it. */
function outcomeOf(result: string): { text: string; failure?: string } {
  // Hermes may add advice for the model, on lines of its own.
  const [json = "", ...advice] = result.split("\n");
  const fields = parsed(json);
  if (!fields) return { text: result };
  const { output, error, exit_code } = fields;
  const failure = typeof exit_code === "number" && exit_code !== 0 ? `exit code ${exit_code}` : undefined;
  const lines =
    typeof output === "string"
      ? [output, typeof error === "string" && !output.includes(error) && error]
      : linesOf(fields);
  return { text: [...lines, ...advice].filter(Boolean).join("\n"), failure: failure ?? (error ? "error" : undefined) };
}

function parsed(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
