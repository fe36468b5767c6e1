import { describeState } from "../../../../src/http/admin/routes/jobs/describe-state.ts";
import type { JobItem } from "../../../../src/http/admin/routes/jobs/views.ts";
import type { StatusView } from "../../../../src/http/admin/routes/status.ts";
import { escapeLine } from "../../../../src/lib/text/escape.ts";
import { useApi, withQuery } from "../../api.ts";
import { count, duration, spoken, usd } from "../../format.ts";
import { goTo, linkTo, useRoute } from "../../route.ts";
import { useMay } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Choice, Page } from "../../ui/page.tsx";
import { type Paged, Pager } from "../../ui/pager.tsx";
import { Empty, Loaded, Notice } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Owner, When } from "../../ui/text.tsx";
import { StartJob } from "./start-job.tsx";

const STATES = {
  All: undefined,
  Queued: "pending",
  Running: "running",
  Completed: "completed",
  Failed: "failed",
  Cancelled: "cancelled",
};

const COLUMNS: Column<JobItem>[] = [
  {
    title: "Task",
    kind: "lead",
    cell: ({ id, task }) => (
      <a className="row-link excerpt" href={linkTo(`jobs/${id}`)}>
        {task === null ? "(no longer kept)" : escapeLine(task.replace(/\s+/g, " "))}
      </a>
    ),
  },
  { title: "State", kind: "short", cell: (job) => <JobBadge job={job} /> },
  { title: "Caller", kind: "name", cell: (job) => <Owner {...job} /> },
  { title: "Steps", kind: "number", cell: (job) => count(job.steps_taken, "step") },
  { title: "Cost", kind: "number", cell: ({ cost_usd }) => (cost_usd === null ? null : usd(cost_usd)) },
  {
    title: "Took",
    labelled: true,
    kind: "number",
    cell: (job) => job.finished_at && duration(Date.parse(job.finished_at) - Date.parse(job.created_at)),
  },
  { title: "Accepted", kind: "number", cell: (job) => <When time={job.created_at} /> },
];

export function JobBadge({ job }: { job: JobItem }) {
  const { state, reason } = job;
  const usual = state === "pending" ? "queued" : state;
  const { words, stage } = describeState(job, state === "failed" && reason ? spoken(reason) : usual);
  return (
    <Badge state={stage === "unsettled" ? "unknown" : stage && state !== "failed" ? "pending" : usual} label={words} />
  );
}

export function Jobs() {
  const { state, before } = useRoute().query;
  const jobs = useApi<Paged<JobItem>>(withQuery("/jobs", { state, before }), { smooth: true });
  const stopped = useApi<StatusView>("/status").data?.stopped_schedules ?? 0;
  const actions = (
    <>
      <a className="button" href={linkTo("schedules")}>
        Schedules
      </a>
      {useMay("admin") && <StartJob />}
    </>
  );
  return (
    <Page title="Jobs" lede="Work that callers have handed to an agent." actions={actions}>
      {stopped > 0 && (
        <Notice tone="bad" title={`${count(stopped, "schedule has", "schedules have")} stopped`}>
          <a href={linkTo("schedules")}>See why</a>
        </Notice>
      )}
      <section>
        <Choice label="State" options={STATES} chosen={state} onChoose={(next) => goTo("jobs", { state: next })} />
        <Loaded query={jobs}>
          {({ items, next }) => (
            <>
              {items.length > 0 && <Table columns={COLUMNS} rows={items} keyOf={({ id }) => id} />}
              {items.length === 0 && (
                <Empty title={state ? "No job is in this state" : "No jobs yet"}>
                  A job starts when a client calls <code>hermes_execute_task</code>, or with <code>propylon run</code>.
                </Empty>
              )}
              <Pager next={next} />
            </>
          )}
        </Loaded>
      </section>
    </Page>
  );
}
