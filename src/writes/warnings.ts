import { holdsPlaceholder, REDACTED } from "../config/redactor.ts";
import type { Context } from "../context.ts";
import { mapText, stringifyJson } from "../lib/json/index.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { needsRepeat } from "./in-words.ts";
import type { Write, WriteRequest } from "./write.ts";

export const WARNING_CODES = [
  "sends_secret",
  "sends_placeholder",
  "ran_recently",
  "may_repeat",
  "needs_repeat",
] as const;

export interface Warning {
  readonly code: (typeof WARNING_CODES)[number];
  readonly text: string;
}

/** What a call holds that a person must be told of each time. */
export function hiddenIn({ call, server }: WriteRequest, redact: (text: string) => string): Warning[] {
  const warnings: Warning[] = [];
  if (mapText(call, redact) !== call) {
    const text = `This call holds one of the gateway's own secrets, which is hidden here. Approving sends the real secret to ${server}.`;
    warnings.push({ code: "sends_secret", text });
  }
  if (holdsPlaceholder(stringifyJson(call))) {
    const text = `This call holds a placeholder: ${REDACTED}, perhaps in base64, or "bytes, not shown". If that stood for a secret or a picture in something that was read, approving writes the placeholder over it.`;
    warnings.push({ code: "sends_placeholder", text });
  }
  return warnings;
}

/** What an approver must know of a request, and cannot see in its arguments. */
export async function warningsFor(
  {
    settings,
    approvals,
  }: Pick<Context, "settings"> & { approvals: { recentRunOf(write: Write): Promise<Write | undefined> } },
  write: Write,
): Promise<Warning[]> {
  if (write.state !== "pending") return [];
  const warnings = hiddenIn(write, settings.redact);
  if (write.mayRepeat) {
    const text = `This job carries on job ${write.job?.resumes?.[0]}, and ${write.tool} was already called for the same task. This may be that call again in other words.`;
    warnings.push({ code: "may_repeat", text });
  }
  const run = await approvals.recentRunOf(write);
  if (run) {
    const what = run.state === "unknown" ? "was sent, and may have taken effect," : "already ran";
    const text = `The same call ${what} at ${rfc3339(run.answeredAt)}, for ${run.owner.caller} (${run.id}). Approving runs it again.`;
    warnings.push({ code: "ran_recently", text });
  }
  if (needsRepeat(write.sender, write.job?.id)) {
    const { current } = settings;
    const waits = current.callers.get(write.owner.caller)?.limits.wait_seconds ?? 0;
    const text = `The agent runs this tool itself, and waits ${waits} s for a decision. After that, it runs only when it makes this exact call again, within ${current.approvals.use_seconds} s of the approval.`;
    warnings.push({ code: "needs_repeat", text });
  }
  return warnings;
}
