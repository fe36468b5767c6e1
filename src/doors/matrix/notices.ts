import type { Tx } from "../../audit/audit-log.ts";
import type { Entry } from "../../audit/entry.ts";
import type { Follower } from "../../audit/follow.ts";
import type { Ground } from "../../audit/ground.ts";
import type { Settings } from "../../config/settings.ts";
import { publicUrl } from "../../config/urls.ts";
import { inertLine } from "../../contracts/inert.ts";
import { requestFor } from "./codes.ts";
import { linkTo } from "./describe-request.ts";
import { queue, queueRequest } from "./outbox.ts";

type Words = (entry: Entry, settings: Settings) => string;

const RAN: Record<string, string> = {
  ok: "Done.",
  error: "It was sent, and the tool reported an error.",
  released: "Handed to the agent, which runs it by itself.",
};

/** What became of a request that was posted. */
const OUTCOMES: Record<string, Words> = {
  "approval.decided": ({ outcome, operator }) => `${outcome === "approved" ? "Approved" : "Denied"} by ${operator}.`,
  "tool.called": ({ outcome = "" }) => RAN[outcome] ?? `It ended as ${outcome}.`,
  "write.closed": ({ outcome }) => `${outcome === "expired" ? "Expired" : "Withdrawn"}, and not run.`,
  "write.settled": ({ outcome, operator }) => `Settled as ${outcome} by ${operator}.`,
};

/** Each gives its subject and its line. */
const NEWS: Record<string, (entry: Entry, settings: Settings) => readonly [string, string]> = {
  "server.down": ({ server }) => [`server ${server}`, `The server ${server} is down.`],
  "server.up": ({ server }) => [`server ${server}`, `The server ${server} was down, and is back.`],
  "tool.held": ({ tool }) => [
    `tool ${tool}`,
    `The tool ${tool} is new or changed, and held until an admin accepts it.`,
  ],
  "write.unknown": ({ tool, caller, approval_id = "" }, settings) => [
    `unknown ${approval_id}`,
    `Outcome unknown: ${tool} for ${caller} may have happened. Find out, and settle it at ${linkTo(approval_id, settings)}`,
  ],
  "job.ended": ({ job_id, caller, outcome, reason, duration_ms }, settings) => [
    `job ${job_id}`,
    `A job for ${caller} ended after ${Math.round(Number(duration_ms) / 1000)} s: ${outcome}${reason ? ` (${reason})` : ""}. ${publicUrl(settings)}/#/jobs/${job_id}`,
  ],
};

/** Turns the log's entries into notices in the outbox. It needs no homeserver, so any replica can do it. */
export function noticesFollower({ settings, log }: Ground): Follower {
  function wants(entry: Entry): boolean {
    if (!settings.current.notify.matrix) return false;
    if (entry.event === "job.ended")
      return Number(entry.duration_ms) >= settings.current.notify.long_job_seconds * 1000;
    return entry.event in NEWS || entry.approval_id !== undefined;
  }

  async function note(tx: Tx, entry: Entry): Promise<void> {
    const { event, approval_id: writeId = "" } = entry;
    const [subject, line] = NEWS[event]?.(entry, settings.current) ?? [];
    if (subject && line) return queue(tx, subject, { kind: "news", text: inertLine(line) });
    if (event === "approval.requested") return queueRequest(tx, writeId);
    const text = OUTCOMES[event]?.(entry, settings.current);
    if (text && (await requestFor(tx.db, writeId)))
      await queue(tx, `entry ${entry.seq}`, { kind: "outcome", writeId, text: inertLine(text) });
  }

  return {
    name: "matrix",
    events: ["approval.requested", ...Object.keys(OUTCOMES), ...Object.keys(NEWS)],
    wants,
    async deliver(entry) {
      if (wants(entry)) await log.commit((tx) => note(tx, entry));
    },
  };
}
