import { readContent } from "../../audit/content.ts";
import type { Entry } from "../../audit/entry.ts";
import type { Follower } from "../../audit/follow.ts";
import type { LiveSettings } from "../../config/live-settings.ts";
import { consoleUrl, type Settings } from "../../config/settings.ts";
import { mapText, stringifyJson } from "../../lib/json/index.ts";
import { escapeInvisible, escapeLine } from "../../lib/text/escape.ts";
import { rfc3339 } from "../../lib/text/time.ts";
import { factsInWords, originInWords } from "../../writes/in-words.ts";
import type { Origin } from "../../writes/origins.ts";
import type { Warning } from "../../writes/warnings.ts";
import type { Write, WriteState } from "../../writes/write.ts";
import type { ChatParts } from "../service.ts";
import { requestFor } from "./codes.ts";
import { queue, queueRequest } from "./outbox.ts";

/** What became of a request that was posted. A send that is to be tried again is not worth a word. */
const OUTCOMES: Record<string, (entry: Entry, write: Write) => string | undefined> = {
  "approval.decided": ({ outcome, operator }) => `${outcome === "approved" ? "Approved" : "Denied"} by ${operator}.`,
  "allowance.used": ({ operator }) => `Approved by an allowance that ${operator} gave.`,
  "tool.called": (_entry, write) => (write.settledBy ? undefined : ENDINGS[write.state]),
  "write.closed": (_entry, write) => ENDINGS[write.state],
  "write.settled": ({ outcome, operator }) => `Settled as ${outcome} by ${operator}.`,
};

const ENDINGS: Partial<Record<WriteState, string>> = {
  done: "Done.",
  failed: "It was sent, and the tool reported an error.",
  released: "Handed to the agent, which runs it by itself.",
  expired: "Expired, and not run.",
  withdrawn: "Withdrawn, and not run.",
};

/** Each gives its subject and its line. `message` is the one in the entry's content. */
const NEWS: Record<string, (entry: Entry, settings: Settings, message?: string) => readonly [string, string]> = {
  "server.down": ({ server }) => [`server ${server}`, `The server ${server} is down.`],
  "server.up": ({ server }) => [`server ${server}`, `The server ${server} was down, and is back.`],
  "tool.held": ({ tool }) => [
    `tool ${tool}`,
    `The tool ${tool} is new or changed, and held until an admin accepts it.`,
  ],
  "write.unknown": ({ tool, caller, approval_id = "" }, settings) => [
    `unknown ${approval_id}`,
    `Outcome unknown: ${tool} for ${caller} may have happened. Find out, and settle it at ${consoleUrl(settings, "inbox", approval_id)}`,
  ],
  // In its own room Hermes says only that its provider failed.
  "model.refused": ({ caller }) => [
    `budget ${caller}`,
    `A turn was stopped: ${caller} has spent its budget for this UTC day (callers.${caller}.limits.day_usd or day_tokens).`,
  ],
  "schedule.paused": ({ schedule }, settings, message = "A schedule is paused.") => [
    `schedule ${schedule}`,
    `${consoleUrl(settings, "schedules", String(schedule))} ${message}`,
  ],
  "budget.warned": ({ caller, actor = "", limit }, _settings, message = `${caller} has used most of its ${limit}.`) => [
    `warned ${limit} ${caller} ${actor}`,
    message,
  ],
  "job.ended": ({ job_id = "", caller, outcome, reason, duration_ms }, settings) => [
    `job ${job_id}`,
    `A job for ${caller} ended after ${Math.round(Number(duration_ms) / 1000)} s: ${outcome}${reason ? ` (${reason})` : ""}. ${consoleUrl(settings, "jobs", job_id)}`,
  ],
};

/** Turns the log's entries into notices in the outbox. It needs no homeserver, so any replica can do it. */
export function noticesFollower({ settings, store, log, approvals }: ChatParts): Follower {
  function wants(entry: Entry): boolean {
    if (!settings.current.notify.matrix) return false;
    if (entry.event === "job.ended")
      return Number(entry.duration_ms) >= settings.current.notify.long_job_seconds * 1000;
    if (entry.event === "model.refused") {
      const standing = [...settings.current.agents.values()].some((agent) => agent.standing === entry.caller);
      return standing && !entry.job_id && entry.reason === "cost_limit";
    }
    if (entry.event === "schedule.paused") return entry.reason !== "settings";
    return entry.event in NEWS || entry.approval_id !== undefined;
  }

  const messageIn = async ({ seq }: Entry): Promise<string | undefined> =>
    JSON.parse((await readContent(store.read, seq))?.body ?? "{}").message;

  async function deliver(entry: Entry): Promise<void> {
    const { event, approval_id: writeId = "" } = entry;
    const [subject, line] = NEWS[event]?.(entry, settings.current, await messageIn(entry)) ?? [];
    if (subject && line) return log.commit((tx) => queue(tx, subject, { kind: "news", text: escapeLine(line) }));
    if (event === "approval.requested") return log.commit((tx) => queueRequest(tx, writeId));

    const write = (await requestFor(store.read, writeId)) && (await approvals.get(writeId));
    const text = write && OUTCOMES[event]?.(entry, write);
    if (text) await log.commit((tx) => queue(tx, `${writeId} ${text}`, { kind: "outcome", writeId, text }));
  }

  return {
    name: "matrix",
    events: ["approval.requested", ...Object.keys(OUTCOMES), ...Object.keys(NEWS)],
    wants,
    deliver,
  };
}

/** An event may be 65,536 bytes, after encryption has made it a third larger. */
const MAX_BYTES = 32_000;
const MAX_HEAD = 2000;

/** A request as plain text. It can be approved in the room only if this shows all of the call. */
export function describeRequest(
  write: Write,
  code: string,
  settings: LiveSettings,
  warnings: readonly Warning[] = [],
  origins: readonly Origin[] = [],
): { text: string; approvable: boolean } {
  const { owner, job, rule, call } = write;
  const facts = {
    "Approval needed": write.tool,
    Caller: owner.caller,
    Actor: owner.actor,
    Agent: write.agent,
    Job: job?.id,
    Why: rule.reason ?? (write.hosts && settings.redact(`It reaches ${write.hosts.join(", ")}`).slice(0, MAX_HEAD)),
    Approvers: rule.approvers?.join(", "),
    "Decide by": rfc3339(write.deadline).replace(/\.\d+/, ""),
  };
  const head = Object.entries(facts)
    .flatMap(([label, value]) => (value ? escapeLine(`${label}: ${value}`) : []))
    .concat(factsInWords(write.facts))
    .join("\n");
  // As JSON, a line break in a value is spelt out, and so cannot begin a line that passes for one of ours.
  const body = Object.entries({ Arguments: call.args, Metadata: call.meta, Continuation: call.continuation })
    .flatMap(([label, value]) =>
      value ? `${label}:\n${escapeInvisible(stringifyJson(mapText(value, settings.redact), 2))}` : [],
    )
    .join("\n");

  const traced = origins
    .map((origin) => `${escapeLine(settings.redact(`${JSON.stringify(origin.value)} ${originInWords(origin)}`))}\n`)
    .join("");

  const link = consoleUrl(settings.current, "inbox", write.id);
  const fits = Buffer.byteLength(JSON.stringify(head + body + traced)) <= MAX_BYTES;
  const approvable = fits && write.sender !== "holder";
  const approve = approvable
    ? `To approve, send: approve ${code}`
    : `${fits ? "Approving this shows a capability, which is never posted" : "It is too long to show here"}, so it cannot be approved in this room.`;
  const caution = warnings.map(({ text }) => `Warning: ${escapeLine(text)}\n`).join("");
  const foot = `${caution}${approve}\nTo deny, send: deny ${code} and any note\nIn the console: ${link}`;
  return {
    text: (fits ? [head, body, traced + foot] : [head.slice(0, MAX_HEAD).toWellFormed(), foot]).join("\n\n"),
    approvable,
  };
}
