import type { ScheduleView } from "../../../../src/http/admin/routes/schedules.ts";
import { escapeLine } from "../../../../src/lib/text/escape.ts";
import { useApi } from "../../api.ts";
import { count, usd } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Facts, Page } from "../../ui/page.tsx";
import { Empty, Loaded, Notice } from "../../ui/states.tsx";
import { Message, Owner, When, Words } from "../../ui/text.tsx";
import { JobBadge } from "../jobs/jobs.tsx";
import { Actions } from "./actions.tsx";

export function Schedules() {
  return (
    <Page title="Schedules" back="Jobs" lede="Jobs that start by the clock." narrow>
      <Loaded query={useApi<{ items: ScheduleView[] }>("/schedules")}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="No schedules yet">
              Add one under <code>schedules</code> in the settings, or ask the agent for one and approve it.
            </Empty>
          ) : (
            <ul className="stack">
              {items.map((schedule) => (
                <li key={schedule.id} className="card stack">
                  <div className="inline">
                    <h2>
                      <a className="words" href={linkTo(`schedules/${schedule.id}`)}>
                        {escapeLine(schedule.name)}
                      </a>
                    </h2>
                    <Badge state={schedule.state} />
                  </div>
                  <Troubles schedule={schedule} />
                  <Facts facts={mainFacts(schedule)} />
                  <Actions schedule={schedule} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  );
}

export function mainFacts(schedule: ScheduleView) {
  const { when, next_run, next_run_at, last_job: job, max_cost_usd } = schedule;
  const limit = max_cost_usd !== null && `${usd(max_cost_usd)} a run`;
  return {
    When: when,
    "Next run": next_run_at && (
      <>
        {next_run}{" "}
        <span className="soft">
          (<When time={next_run_at} />)
        </span>
      </>
    ),
    "Last run": job ? (
      <span className="inline">
        <JobBadge job={job} />
        <a href={linkTo(`jobs/${job.id}`)}>
          <When time={job.created_at} />
        </a>
      </span>
    ) : (
      <span className="soft">None yet</span>
    ),
    Cost: limit && (job && job.cost_usd !== null ? `${usd(job.cost_usd)} last time, of ${limit}` : `Up to ${limit}`),
    For: <Owner {...schedule} />,
  };
}

/** Why it does not run, or its results do not arrive. */
export function Troubles({ schedule: { pause, skip, undelivered } }: { schedule: ScheduleView }) {
  const isUnwanted = pause?.reason === "failures" || pause?.reason === "restore";
  return (
    <>
      {pause && isUnwanted && (
        <Notice
          tone="bad"
          title={pause.reason === "failures" ? "Paused, since it keeps failing" : "Paused by a restore"}
        >
          <Words>{pause.message}</Words>
        </Notice>
      )}
      {pause && !isUnwanted && (
        <p className="small soft">
          <Message>{pause.message}</Message>
        </p>
      )}
      {skip && !pause && (
        <Notice tone="wait" title="Its last tick started no job">
          <Words>{skip.message}</Words>
        </Notice>
      )}
      {undelivered?.trouble && (
        <Notice
          tone="wait"
          title={`${count(undelivered.waiting, "delivery waits", "deliveries wait")} for another try`}
        >
          <Words>{undelivered.trouble}</Words>
        </Notice>
      )}
    </>
  );
}
