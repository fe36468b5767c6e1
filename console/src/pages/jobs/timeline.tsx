import { useState } from "react";
import type { Entry } from "../../../../src/audit/entry.ts";
import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import { useApi, withQuery } from "../../api.ts";
import { count, duration, spoken, usd } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Section } from "../../ui/page.tsx";
import type { Paged } from "../../ui/pager.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";
import { EntryContent } from "../audit/entry.tsx";

const LATEST = 300;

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
  "approval.decided": "Decision on",
  "write.closed": "Closed the request for",
  "write.unknown": "Lost the answer of",
  "write.settled": "Settled",
  "agent.noted": "Note",
};

export function Timeline({ job }: { job: JobView }) {
  const trail = useApi<Paged<Entry>>(withQuery("/audit/entries", { job_id: job.id, limit: LATEST }), {
    every: (page) => (page?.items.some(({ event }) => event === "job.ended") ? false : 1000),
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
            <ol>
              {items.toReversed().map((entry) => (
                <Step key={entry.seq} entry={entry} since={Date.parse(job.created_at)} />
              ))}
            </ol>
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Step({ entry, since }: { entry: Entry; since: number }) {
  // Content can run to megabytes, so it is fetched only for a step that is opened.
  const [isOpen, setOpen] = useState(false);
  const { event, outcome, tool, model, cost_usd } = entry;
  const subject = tool ?? model;
  // A write has been "Sent" one line above.
  const title = event === "tool.called" && entry.approval_id ? "Outcome of" : (TITLES[event] ?? event);
  const tone = event === "approval.requested" ? "wait" : event.endsWith(".refused") ? "bad" : toneOf(outcome);
  return (
    <li data-tone={tone}>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span>
            <strong>{title}</strong> {typeof subject === "string" && <Name>{subject}</Name>}{" "}
            <span className="remarks soft small">{remarksOn(entry).join(" · ")}</span>
          </span>
          <span className="small">{cost_usd && event !== "job.ended" ? usd(cost_usd) : ""}</span>
          <span className="soft small">+{duration(Date.parse(entry.time) - since)}</span>
        </summary>
        {isOpen && (
          <div className="stack">
            <EntryContent seq={entry.seq} />
            <span className="inline small">
              <a href={linkTo(`audit/${entry.seq}`)}>Entry {entry.seq}, with its proof</a>
              {entry.approval_id && <a href={linkTo(`inbox/${entry.approval_id}`)}>The request</a>}
            </span>
          </div>
        )}
      </details>
    </li>
  );
}

function remarksOn({ event, outcome, reason, operator, input_tokens, output_tokens, estimated, duration_ms }: Entry) {
  const verdict = [outcome !== "ok" && outcome, operator && !event.startsWith("tool.") && `by ${operator}`]
    .filter(Boolean)
    .join(" ");
  const tokens = Number(input_tokens ?? 0) + Number(output_tokens ?? 0);
  return [
    verdict,
    reason && spoken(reason),
    tokens > 0 && `${estimated ? "about " : ""}${count(tokens, "token")}`,
    typeof duration_ms === "number" && event !== "job.ended" && duration(duration_ms),
  ].filter(Boolean);
}
