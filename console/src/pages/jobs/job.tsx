import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import { api, useApi } from "../../api.ts";
import { duration, spoken, usd } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { useMay } from "../../session.ts";
import { Ask } from "../../ui/ask.tsx";
import { Download } from "../../ui/download.tsx";
import { Bar, Facts, Page, Section, Tile } from "../../ui/page.tsx";
import { Loaded, Notice } from "../../ui/states.tsx";
import { Name, Names, Owner, useNow, When, Words } from "../../ui/text.tsx";
import { Verify } from "../audit/verify.tsx";
import { Files, GivenFiles } from "./files.tsx";
import { JobBadge } from "./jobs.tsx";
import { Learnt } from "./learnt.tsx";
import { paceOf } from "./pace.ts";
import { Result } from "./result.tsx";
import { Resume } from "./resume.tsx";
import { StartWarnings } from "./start-warnings.tsx";
import { Timeline } from "./timeline.tsx";
import { Block } from "./tool-run.tsx";
import { UnfinishedWrites } from "./unfinished-writes.tsx";

export function Job({ id }: { id: string }) {
  const query = useApi<JobView>(`/jobs/${id}`, { every: paceOf });
  const mayCancel = useMay("approver");
  const mayResume = useMay("admin");
  const job = query.data;
  const lede = job && (
    <span className="inline">
      <JobBadge job={job} />
      <span>
        {job.agent}, for <Owner {...job} /> · <When time={job.created_at} />
      </span>
    </span>
  );
  const cancel = job && !job.finished_at && mayCancel && (
    <Ask
      label="Cancel job"
      className="danger"
      title="Cancel this job?"
      confirm="Stop it"
      act={() => api("POST", `/jobs/${id}/cancel`)}
    >
      <p>The agent stops, and the approvals that it waits for are withdrawn. A write that was already sent stands.</p>
    </Ask>
  );
  const resume = job?.resume && mayResume && <Resume key={job.id} job={job} costUsd={job.resume.max_cost_usd} />;
  return (
    <Page title={`Job ${id.slice(0, 8)}`} back="Jobs" lede={lede} actions={cancel || resume}>
      <Loaded query={query}>{(data) => <Report job={data} />}</Loaded>
    </Page>
  );
}

function Report({ job }: { job: JobView }) {
  const { id, limits } = job;
  const [request, ...others] = job.approvals;
  return (
    <>
      <StartWarnings jobId={id} />
      <UnfinishedWrites job={job} />
      {request && (
        <Notice tone="wait" title="Waiting for a decision">
          <p>
            It wants to call <Name>{request.tool}</Name>
            {others.length > 0 && `, and ${others.length} more`}. Its clock stands still meanwhile.
          </p>
          <a className="button" href={linkTo(`inbox/${request.id}`)}>
            Review the request
          </a>
        </Notice>
      )}
      {job.state === "failed" && (
        <Notice tone="bad" title={`Ended early: ${spoken(job.reason ?? "failed")}`}>
          <p>
            <Words>{job.error ?? ""}</Words>
          </p>
          {job.resumed_by && (
            <a className="button" href={linkTo(`jobs/${job.resumed_by}`)}>
              See the job that carries it on
            </a>
          )}
        </Notice>
      )}
      {job.stderr && (
        <Notice tone="wait" title="The end of its stderr">
          <Block text={job.stderr} />
        </Notice>
      )}
      {job.backend_failures.map(({ backend, why, said }) => (
        <Notice key={backend + why} tone="wait" title="A model call failed">
          <p>
            <Name>{backend}</Name> <Words>{why}</Words>
          </p>
          {said && (
            <p>
              It said: <Words>{said}</Words>
            </p>
          )}
        </Notice>
      ))}
      <Meters job={job} />
      {job.result && <Result title={job.state === "completed" ? "Result" : "What it had done"} text={job.result} />}
      <div className="job">
        <div>
          <Section title="Task">
            <div className="card stack">
              <p>
                <Words>{job.task ?? "The task is no longer kept."}</Words>
              </p>
              <GivenFiles jobId={id} />
            </div>
          </Section>
          {job.said?.trim() && (
            <Section title="Said so far">
              <p className="card">
                <Words>{job.said.trim()}</Words>
              </p>
            </Section>
          )}
          <Files job={job} />
          {job.state === "completed" && <Learnt jobId={id} />}
        </div>
        <Timeline job={job} />
        <div>
          {job.finished_at && (
            <Section title="Receipt">
              <div className="card stack">
                <p>
                  Every step of this job, who approved what, and the cost, in one signed file that anyone can check.
                </p>
                <div className="inline">
                  <Download href={`/api/audit/receipts/${id}`} name="receipt.json">
                    Receipt
                  </Download>
                  <Download href={`/api/audit/receipts/${id}?content=true`} name="receipt.json">
                    With prompts and results
                  </Download>
                </div>
                <Verify file="receipt.json" />
              </div>
            </Section>
          )}
          <Facts
            facts={{
              Id: <Name>{id}</Name>,
              Resumes: job.resumes && <a href={linkTo(`jobs/${job.resumes}`)}>Job {job.resumes.slice(0, 8)}</a>,
              Schedule: job.schedule && (
                <a href={linkTo(`schedules/${job.schedule.id}`)}>
                  <Words>{job.schedule.name}</Words>
                </a>
              ),
              "Started by": job.operator,
              Session: job.session_id && <Name>{job.session_id}</Name>,
              Tools: <Names names={limits.job_tools} />,
              "Narrowed to": limits.tools_allowed && <Names names={limits.tools_allowed} />,
              Memory: limits.memory_namespaces.length > 0 && <Names names={limits.memory_namespaces} />,
            }}
          />
        </div>
      </div>
    </>
  );
}

function Meters({ job }: { job: JobView }) {
  const now = useNow(1000);
  const end = job.finished_at ? Date.parse(job.finished_at) : now;
  const waited = job.waited_s * 1000 + (job.waiting_since ? Math.max(0, end - Date.parse(job.waiting_since)) : 0);
  const elapsed = Math.max(0, end - Date.parse(job.created_at) - waited);
  const asides: Record<string, string | false> = {
    Time: waited >= 1000 && `Waited ${duration(waited)} for a person`,
    Cost: job.saved_usd > 0 && `Caching saved ${usd(job.saved_usd)}`,
  };
  const { max_duration_s, max_cost_usd, max_steps } = job.limits;
  const meters = [
    { label: "Time", used: elapsed, limit: max_duration_s * 1000, say: duration, reason: "time_limit" },
    { label: "Cost", used: job.cost_usd, limit: max_cost_usd, say: usd, reason: "cost_limit" },
    { label: "Steps", used: job.steps_taken, limit: max_steps, say: String, reason: "step_limit" },
  ];
  return (
    <div className="tiles">
      {meters.map(({ label, used, limit, say, reason }) =>
        used === null || limit === null ? (
          <Tile key={label} label={label} figure="–">
            <span className="soft small">Not metered</span>
          </Tile>
        ) : (
          <Tile key={label} label={label} figure={say(used)}>
            <span className="soft small">of {say(limit)}</span>
            <Bar share={used / limit} tone={job.reason === reason ? "bad" : used > 0.8 * limit ? "wait" : "busy"} />
            {asides[label] && <span className="soft small">{asides[label]}</span>}
          </Tile>
        ),
      )}
    </div>
  );
}
