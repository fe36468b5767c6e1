import type { JobItem } from "../../../../src/http/admin/routes/jobs/views.ts";
import type { ScheduleView } from "../../../../src/http/admin/routes/schedules.ts";
import { useApi, withQuery } from "../../api.ts";
import { usd } from "../../format.ts";
import { linkTo, useRoute } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Facts, Page, Section } from "../../ui/page.tsx";
import { type Paged, Pager } from "../../ui/pager.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Name, Names, When, Words } from "../../ui/text.tsx";
import { JobBadge } from "../jobs/jobs.tsx";
import { Actions } from "./actions.tsx";
import { mainFacts, Troubles } from "./schedules.tsx";

const COLUMNS: Column<JobItem>[] = [
  {
    title: "Job",
    kind: "lead",
    cell: ({ id }) => (
      <a className="row-link" href={linkTo(`jobs/${id}`)}>
        <Name>{id.slice(0, 8)}</Name>
      </a>
    ),
  },
  { title: "State", kind: "short", cell: (job) => <JobBadge job={job} /> },
  { title: "Cost", kind: "number", cell: ({ cost_usd }) => (cost_usd === null ? null : usd(cost_usd)) },
  { title: "Accepted", kind: "number", cell: (job) => <When time={job.created_at} /> },
];

export function Schedule({ id }: { id: string }) {
  const { before } = useRoute().query;
  const query = useApi<ScheduleView>(`/schedules/${id}`);
  const jobs = useApi<Paged<JobItem>>(withQuery("/jobs", { schedule: query.data?.id ?? id, before }), { smooth: true });
  const lede = query.data && <Badge state={query.data.state} />;
  return (
    <Page title={query.data?.name ?? "Schedule"} back="Schedules" lede={lede} narrow>
      <Loaded query={query}>{(schedule) => <Details schedule={schedule} />}</Loaded>
      <Section title="Its jobs">
        <Loaded query={jobs}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty title="No jobs yet">Each tick is a job, with its own limits and receipt.</Empty>
            ) : (
              <Table columns={COLUMNS} rows={items} keyOf={(job) => job.id} />
            )
          }
        </Loaded>
      </Section>
      <Pager next={jobs.data?.next ?? null} />
    </Page>
  );
}

function Details({ schedule }: { schedule: ScheduleView }) {
  const { id, task, agent, cron, job_tools, tools_allowed, hosts, deliver, approval_id } = schedule;
  return (
    <>
      <Troubles schedule={schedule} />
      <div className="card stack">
        <p>
          <Words>{task}</Words>
        </p>
        <Facts
          facts={{
            ...mainFacts(schedule),
            Agent: agent,
            Cron: <Name>{cron}</Name>,
            Tools: <Names names={job_tools} />,
            "Narrowed to": tools_allowed && <Names names={tools_allowed} />,
            Hosts: <Names names={hosts} none="Only its caller's" />,
            "Results go to": <Names names={deliver} none="The console only" />,
            From: approval_id ? <a href={linkTo(`inbox/${approval_id}`)}>A job's request</a> : "The settings",
            Id: <Name>{id}</Name>,
          }}
        />
        <Actions schedule={schedule} />
      </div>
    </>
  );
}
