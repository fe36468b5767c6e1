import { useState } from "react";
import type { Entry } from "../../../../src/audit/entry.ts";
import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import { useApi, withQuery } from "../../api.ts";
import { count, duration, size, spoken, usd } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Section } from "../../ui/page.tsx";
import type { Paged } from "../../ui/pager.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";
import { EntryContent } from "../audit/entry.tsx";
import { paceOf } from "./pace.ts";
import { isConnection, isReleased, isRun, type Step, stepsOf } from "./steps.ts";
import { Host, ToolRun } from "./tool-run.tsx";

const LATEST = 300;
/** Each costs a request, so in a long job only the latest are shown without a click. */
const MAX_UNFOLDED = 40;

const TITLES: Readonly<Record<string, string>> = {
  "job.accepted": "Accepted",
  "job.started": "Started",
  "job.ended": "Ended",
  "model.called": "Model",
  "model.refused": "Model call refused",
  "tool.called": "Called",
  "tool.dispatched": "Sent",
  "tool.refused": "Refused",
  "approval.requested": "Asked for approval of",
  "approval.carried": "Took over the request for",
  "approval.decided": "Decision on",
  "allowance.given": "Allowance given for",
  "allowance.used": "An allowance approved",
  "write.closed": "Closed the request for",
  "write.unknown": "Lost the answer of",
  "write.settled": "Settled",
  "agent.noted": "Note",
  "files.dropped": "Made room by dropping older files",
};

export function Timeline({ job }: { job: JobView }) {
  const trail = useApi<Paged<Entry>>(withQuery("/audit/entries", { job_id: job.id, limit: LATEST }), {
    every: (page) => (page?.items.some(({ event }) => event === "job.ended") ? Math.max(1000, paceOf(job)) : 1000),
  });
  const whole = (
    <a className="soft small" href={linkTo("audit", { job_id: job.id })}>
      In the audit log
    </a>
  );
  return (
    <Section title="Timeline" aside={whole}>
      <Loaded query={trail}>
        {({ items }) => (
          <div className="card timeline">
            {items.length === LATEST && (
              <p className="soft small">The latest {LATEST} entries. The log has them all.</p>
            )}
            <Steps steps={stepsOf(items.toReversed())} job={job} />
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Steps({ steps, job }: { steps: readonly Step[]; job: JobView }) {
  const [runs, connections] = [steps.filter(isRun), steps.filter(isConnection)];
  const unfolded = new Set([...runs.slice(-MAX_UNFOLDED), ...connections.slice(-MAX_UNFOLDED)]);
  return (
    <>
      <ol>
        {steps.map((step) => (
          <Row key={step.entry.seq} step={step} job={job} isRecent={unfolded.has(step)} />
        ))}
      </ol>
      {runs.some(({ end }) => end) && <p className="soft small">The output shown here is the agent's own report.</p>}
    </>
  );
}

function Row({ step, job, isRecent }: { step: Step; job: JobView; isRecent: boolean }) {
  // Content can run to megabytes, so it is fetched only for a step that is opened.
  const [isOpen, setOpen] = useState(false);
  // What somebody is reading does not fold as the job goes on.
  const [isUnfolded] = useState(isRecent);
  const { entry, end } = step;
  const { event, tool, model, cost_usd } = entry;
  const last = end ?? entry;
  const isAwaited = isReleased(entry) && !end && entry.call_id !== undefined;
  const subject = tool ?? model;
  const remarks = isAwaited ? [job.finished_at ? "no result was reported" : "running"] : remarksOn(last);
  return (
    <li data-tone={isAwaited ? toneOf(job.finished_at ? undefined : "running") : toneOfStep(step)}>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span>
            <strong>{titleOf(step)}</strong>{" "}
            {isConnection(step) && isUnfolded ? (
              <Host seq={entry.seq} />
            ) : (
              typeof subject === "string" && <Name>{subject}</Name>
            )}{" "}
            <span className="remarks soft small">{remarks.join(" · ")}</span>
          </span>
          <span className="small">{cost_usd && event !== "job.ended" ? usd(cost_usd) : ""}</span>
          <span className="soft small">+{duration(Date.parse(entry.time) - Date.parse(job.created_at))}</span>
        </summary>
        {isOpen && (
          <div className="stack">
            <EntryContent seq={last.seq} />
            <span className="inline small">
              <a href={linkTo(`audit/${last.seq}`)}>Entry {last.seq}, with its proof</a>
              {entry.approval_id && <a href={linkTo(`inbox/${entry.approval_id}`)}>The request</a>}
            </span>
          </div>
        )}
      </details>
      {isRun(step) && (isUnfolded || isOpen) && <ToolRun seq={last.seq} />}
    </li>
  );
}

function titleOf(step: Step): string {
  const { entry } = step;
  if (isReleased(entry)) return isRun(step) ? "Used" : "Connection";
  // A write has been "Sent" one line above.
  return entry.event === "tool.called" && entry.approval_id ? "Outcome of" : (TITLES[entry.event] ?? entry.event);
}

function toneOfStep({ entry: { event, outcome }, end }: Step) {
  if (event === "approval.requested") return "wait";
  return event.endsWith(".refused") ? "bad" : toneOf(end?.outcome ?? outcome);
}

function remarksOn(entry: Entry) {
  const { event, outcome, reason, operator, input_tokens, output_tokens, estimated, duration_ms } = entry;
  const { bytes_sent, bytes_received } = entry;
  const verdict = [outcome !== "ok" && outcome, operator && !event.startsWith("tool.") && `by ${operator}`]
    .filter(Boolean)
    .join(" ");
  const tokens = Number(input_tokens ?? 0) + Number(output_tokens ?? 0);
  return [
    verdict,
    reason && spoken(reason),
    tokens > 0 && `${estimated ? "about " : ""}${count(tokens, "token")}`,
    typeof bytes_sent === "number" && `${size(bytes_sent)} sent, ${size(Number(bytes_received))} received`,
    typeof duration_ms === "number" && event !== "job.ended" && duration(duration_ms),
  ].filter(Boolean);
}
