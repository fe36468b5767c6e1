// What every chat service says of a request for approval. Each lays these parts out in its own way.
import type { LiveSettings } from "../config/live-settings.ts";
import { consoleUrl } from "../config/settings.ts";
import { mapText, stringifyJson } from "../lib/json/index.ts";
import { escapeInvisible, escapeLine } from "../lib/text/escape.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { factsInWords, originInWords } from "../writes/in-words.ts";
import type { Origin } from "../writes/origins.ts";
import type { Warning } from "../writes/warnings.ts";
import type { Write, WriteState } from "../writes/write.ts";

const MAX_CLIPPED = 2000;

export const clipped = (text: string, most = MAX_CLIPPED): string =>
  text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;

interface Advice {
  readonly warnings?: readonly Warning[];
  readonly origins?: readonly Origin[];
  /** The reader's. Unset, times are in UTC. */
  readonly timeZone?: string;
}

export function requestInWords(
  write: Write,
  settings: LiveSettings,
  { warnings = [], origins = [], timeZone }: Advice,
) {
  const { owner, job, rule, call } = write;
  // A restore leaves its warning as the request's note.
  const restored = write.reason === "restored" && write.note ? [write.note] : [];
  const facts = {
    Caller: owner.caller,
    Actor: owner.actor,
    Agent: write.agent,
    Job: job?.id,
    "Started by": job?.trigger?.schedule && `the schedule ${JSON.stringify(job.trigger.name)}`,
    Why: rule.reason ?? (write.hosts && clipped(settings.redact(`It reaches ${write.hosts.join(", ")}`))),
    Approvers: rule.approvers?.join(", "),
    "Decide by": write.state === "pending" && timeIn(timeZone, write.deadline),
  };
  return {
    title: escapeLine(`${write.state === "pending" ? "Approval needed" : "Approval was needed"}: ${write.tool}`),
    facts: Object.entries(facts)
      .flatMap(([label, value]) => (value ? escapeLine(`${label}: ${value}`) : []))
      .concat(factsInWords(write.facts)),
    // As JSON, a line break in a value is spelt out, and so cannot begin a line that passes for one of ours.
    call: Object.entries({ Arguments: call.args, Metadata: call.meta, Continuation: call.continuation })
      .flatMap(([label, value]) =>
        value ? `${label}:\n${escapeInvisible(stringifyJson(mapText(value, settings.redact), 2))}` : [],
      )
      .join("\n"),
    traced: origins.map((origin) =>
      escapeLine(settings.redact(`${JSON.stringify(origin.value)} ${originInWords(origin)}`)),
    ),
    cautions: [...warnings.map(({ text }) => text), ...restored].map((text) => `Warning: ${escapeLine(text)}`),
    link: `In the console: ${consoleUrl(settings.current, "inbox", write.id)}`,
  };
}

function timeIn(timeZone: string | undefined, ms: number): string {
  if (!timeZone) return rfc3339(ms).replace(/\.\d+/, "");
  return `${new Date(ms).toLocaleString("en-GB", { timeZone, dateStyle: "medium", timeStyle: "short" })} (${timeZone})`;
}

/** Why a request cannot be approved in a chat, if it cannot. Nobody approves what they have not seen whole. */
export function whyNotHere(write: Write, isShownWhole: boolean): string | undefined {
  if (!isShownWhole) return "It is too long to show here";
  return write.sender === "holder" ? "Approving this shows a capability, which is never posted" : undefined;
}

export const ENDINGS: Partial<Record<WriteState, string>> = {
  done: "Done.",
  failed: "It was sent, and the tool reported an error.",
  released: "Handed to the agent, which runs it by itself.",
  expired: "Expired, and not run.",
  withdrawn: "Withdrawn, and not run.",
};
