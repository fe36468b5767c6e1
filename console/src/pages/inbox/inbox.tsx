import { useEffect } from "react";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import type { StatusView } from "../../../../src/http/admin/routes/status.ts";
import { useApi, withQuery } from "../../api.ts";
import { count } from "../../format.ts";
import { linkTo, useRoute } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { type Paged, Pager } from "../../ui/pager.tsx";
import { Preview } from "../../ui/preview.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Name, Owner, When } from "../../ui/text.tsx";

const EARLIER =
  "/approvals?state=approved,dispatching,done,released,failed,denied,expired,withdrawn&limit=10&brief=true";

const COLUMNS: Column<ApprovalView>[] = [
  {
    title: "Tool",
    kind: "lead",
    cell: ({ id, tool }) => (
      <a className="row-link" href={linkTo(`inbox/${id}`)}>
        <Name>{tool}</Name>
      </a>
    ),
  },
  { title: "State", kind: "short", cell: ({ state }) => <Badge state={state} /> },
  { title: "Caller", kind: "name", cell: (write) => <Owner {...write} /> },
  {
    title: "Decided by",
    labelled: true,
    cell: ({ decided_by, needs_approval, allowance_id }) =>
      allowance_id ? `${decided_by}'s allowance` : (decided_by ?? (needs_approval ? null : "a rule")),
  },
  { title: "Asked", kind: "number", cell: ({ created_at }) => <When time={created_at} /> },
];

export function Inbox() {
  const { before } = useRoute().query;
  const waiting = useApi<Paged<ApprovalView>>(withQuery("/approvals", { brief: true, oldest_first: true, before }), {
    fresh: true,
  });
  const latest = useApi<Paged<ApprovalView>>(EARLIER, { every: 5000 });
  const earlier = latest.data?.items.filter((write) => !write.needs_settling) ?? [];
  const size = useApi<StatusView>("/status").data?.waiting;
  const lede = size ? `${count(size, "request waits", "requests wait")} for a person.` : "Writes that need a person.";
  return (
    <Page
      title="Inbox"
      lede={lede}
      actions={
        <a className="button" href={linkTo("allowances")}>
          Allowances
        </a>
      }
      narrow
    >
      <Loaded query={waiting}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="Nothing waits for you">
              A write that no rule allows appears here, and so does one whose outcome is not known.
            </Empty>
          ) : (
            <Requests writes={items} />
          )
        }
      </Loaded>
      <Pager next={waiting.data?.next ?? null} oldestFirst />
      {earlier.length > 0 && (
        <Section title="Latest writes">
          <Table columns={COLUMNS} rows={earlier} keyOf={({ id }) => id} />
        </Section>
      )}
    </Page>
  );
}

/** How far the list was scrolled when a request was opened from it. */
let place = 0;

// Oldest first, so that a new request never moves the one under a finger.
function Requests({ writes }: { writes: readonly ApprovalView[] }) {
  useEffect(() => {
    if (place > 0) scrollTo(0, place);
    place = 0;
  }, []);
  const keyOf = ({ id, turn, state }: ApprovalView) => (turn && state === "pending" ? turn.id : id);
  return (
    <ol className="requests" onClickCapture={() => (place = scrollY)}>
      {[...Map.groupBy(writes, keyOf)].map(
        ([key, [first, ...others]]) => first && <Request key={key} write={first} more={others.length} />,
      )}
    </ol>
  );
}

export function WriteBadge({ write: { state, needs_settling } }: { write: ApprovalView }) {
  const label = state === "pending" ? "needs approval" : needs_settling ? "needs settling" : undefined;
  return <Badge state={state} label={label} />;
}

/** It shows only the start of the arguments, so nothing can be decided from here. `more` wait with it, from the same turn. */
export function Request({ write, more = 0 }: { write: ApprovalView; more?: number }) {
  return (
    <li className="card">
      <div className="inline">
        <a className="row-link" href={linkTo(`inbox/${write.id}`)}>
          <Name>{write.tool}</Name>
          {more > 0 && ` and ${more} more`}
        </a>
        <WriteBadge write={write} />
      </div>
      <Preview args={write.arguments} />
      <p className="small soft">
        <Owner {...write} /> asked <When time={write.created_at} />
        {write.state === "pending" && (
          <>
            {" · lapses "}
            <When time={write.deadline} />
          </>
        )}
      </p>
    </li>
  );
}
