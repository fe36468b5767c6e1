import type { AllowanceView, HoldsView } from "../../../../src/http/admin/routes/allowances.ts";
import { escapeLine } from "../../../../src/lib/text/escape.ts";
import { holdsInWords, SPAN_IN_WORDS } from "../../../../src/writes/in-words.ts";
import { api, useAction, useApi } from "../../api.ts";
import { count } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { useMay } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { Empty, Failure, Loaded } from "../../ui/states.tsx";
import { Name, Owner, When } from "../../ui/text.tsx";

const isOpen = ({ state }: AllowanceView) => state === "active" || state === "suspended";

export function Allowances() {
  const open = useApi<{ items: AllowanceView[] }>("/allowances");
  const latest = useApi<{ items: AllowanceView[] }>("/allowances?all=true", { every: 5000 });
  const ended = latest.data?.items.filter((allowance) => !isOpen(allowance)).slice(0, 20) ?? [];
  return (
    <Page title="Allowances" back="Inbox" lede="Calls that pass without asking, because a person said so." narrow>
      <Loaded query={open}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="No allowance is in force">You can give one when you approve a request.</Empty>
          ) : (
            <Cards allowances={items} />
          )
        }
      </Loaded>
      {ended.length > 0 && (
        <Section title="Latest to have ended">
          <Cards allowances={ended} />
        </Section>
      )}
    </Page>
  );
}

export function Cards({ allowances }: { allowances: readonly AllowanceView[] }) {
  return (
    <ul className="stack">
      {allowances.map((allowance) => (
        <Card key={allowance.id} allowance={allowance} />
      ))}
    </ul>
  );
}

function Card({ allowance }: { allowance: AllowanceView }) {
  const { id, tool, state, job_id, ends_at, given_by, revoked_by, uses, last_used_at } = allowance;
  const revoke = useAction(() => api("POST", `/allowances/${id}/revoke`));
  const mayRevoke = useMay("approver") && isOpen(allowance);
  return (
    <li className="card stack">
      <div className="inline">
        <Name>{tool}</Name>
        <Badge state={state} />
      </div>
      <Holds tool={tool} holds={allowance} />
      <p className="small soft">
        For <Owner {...allowance} />. Given by {given_by} <When time={allowance.given_at} />,{" "}
        <Span allowance={allowance} />.
        {ends_at && !(job_id && isOpen(allowance)) && (
          <>
            {" "}
            {revoked_by && revoked_by !== "schedule"
              ? `Revoked by ${revoked_by}`
              : isOpen(allowance)
                ? "Ends"
                : "Ended"}{" "}
            <When time={ends_at} />.
          </>
        )}
        {state === "suspended" && ` It approves nothing while ${given_by} lacks the role to give it.`}
      </p>
      <Failure error={revoke.error} />
      <div className="inline">
        {mayRevoke && (
          <button type="button" className="danger" disabled={revoke.isPending} onClick={() => revoke.mutate()}>
            Revoke
          </button>
        )}
        <span className="small">
          <a href={linkTo(`allowances/${id}`)}>{count(uses, "use")}</a>
          {last_used_at && (
            <span className="soft">
              , the last <When time={last_used_at} />
            </span>
          )}
        </span>
      </div>
    </li>
  );
}

function Span({ allowance: { job_id, schedule, for: span } }: { allowance: AllowanceView }) {
  if (job_id) return <a href={linkTo(`jobs/${job_id}`)}>for one job</a>;
  if (schedule) return <a href={linkTo(`schedules/${schedule.id}`)}>for the schedule {escapeLine(schedule.name)}</a>;
  return SPAN_IN_WORDS[span];
}

export function Holds({ tool, holds }: { tool: string; holds: HoldsView }) {
  return (
    <ul className="holds small">
      {holdsInWords(tool, holds).map((clause) => (
        <li key={clause} className="words">
          {escapeLine(clause)}
        </li>
      ))}
    </ul>
  );
}
