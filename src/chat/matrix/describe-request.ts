import type { LiveSettings } from "../../config/live-settings.ts";
import { consoleUrl } from "../../config/settings.ts";
import { mapText, stringifyJson } from "../../lib/json/index.ts";
import { escapeInvisible, escapeLine } from "../../lib/text/escape.ts";
import { rfc3339 } from "../../lib/text/time.ts";
import type { Warning } from "../../writes/warnings.ts";
import type { Write } from "../../writes/write.ts";

/** An event may be 65,536 bytes, after encryption has made it a third larger. */
const MAX_BYTES = 32_000;
const MAX_HEAD = 2000;

/** A request as plain text. It can be approved in the room only if this shows all of the call. */
export function describeRequest(
  write: Write,
  code: string,
  settings: LiveSettings,
  warnings: readonly Warning[] = [],
): { text: string; approvable: boolean } {
  const { owner, job, rule, call } = write;
  const facts = {
    "Approval needed": write.tool,
    Caller: owner.caller,
    Actor: owner.actor,
    Agent: write.agent,
    Job: job?.id,
    Why: rule.reason,
    Approvers: rule.approvers?.join(", "),
    "Decide by": rfc3339(write.deadline).replace(/\.\d+/, ""),
  };
  const head = Object.entries(facts)
    .flatMap(([label, value]) => (value ? escapeLine(`${label}: ${value}`) : []))
    .join("\n");
  // As JSON, a line break in a value is spelt out, and so cannot begin a line that passes for one of ours.
  const body = Object.entries({ Arguments: call.args, Metadata: call.meta, Continuation: call.continuation })
    .flatMap(([label, value]) =>
      value ? `${label}:\n${escapeInvisible(stringifyJson(mapText(value, settings.redact), 2))}` : [],
    )
    .join("\n");

  const link = consoleUrl(settings.current, "inbox", write.id);
  const fits = Buffer.byteLength(JSON.stringify(head + body)) <= MAX_BYTES;
  const approvable = fits && write.sender !== "holder";
  const approve = approvable
    ? `To approve, send: approve ${code}`
    : `${fits ? "Approving this shows a capability, which is never posted" : "It is too long to show here"}, so it cannot be approved in this room.`;
  const caution = warnings.map(({ text }) => `Warning: ${escapeLine(text)}\n`).join("");
  const foot = `${caution}${approve}\nTo deny, send: deny ${code} and any note\nIn the console: ${link}`;
  return {
    text: (fits ? [head, body, foot] : [head.slice(0, MAX_HEAD).toWellFormed(), foot]).join("\n\n"),
    approvable,
  };
}
