import type { Entry } from "../../../../src/audit/entry.ts";
import { LIVE_MS, type Query, useApi, withQuery } from "../../api.ts";
import { spoken, usd } from "../../format.ts";
import { linkTo, useRoute } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Download } from "../../ui/download.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { type Paged, Pager } from "../../ui/pager.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Name, Owner } from "../../ui/text.tsx";
import { Anchoring } from "./anchoring.tsx";
import { Excerpt } from "./excerpt.tsx";
import { Filters } from "./filters.tsx";
import { WholeLog } from "./whole-log.tsx";

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

function Time({ time }: { time: string }) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time className="soft" dateTime={time}>
      {!isToday && DAY.format(date)} {CLOCK.format(date)}
    </time>
  );
}

/** Entries of a call name the operator who approved it, and those of a decision name the caller who asked. */
function whoOf(entry: Entry) {
  const { event, caller, operator, holder } = entry;
  const isCall = event === "tool.called" || event === "tool.dispatched";
  if (operator && !isCall) return operator;
  return caller ? <Owner {...entry} /> : typeof holder === "string" && holder;
}

function outcomeOf({ event, outcome, reason }: Entry) {
  if (outcome) return <Badge state={outcome} />;
  return /\.(refused|failed)$/.test(event) && reason && <Badge state="denied" label={spoken(reason)} />;
}

/** An entry's link carries the list's query, for the way back. */
const columnsFor = (query: Query): Column<Entry>[] => [
  { title: "Time", kind: "short", cell: ({ time }) => <Time time={time} /> },
  {
    title: "Event",
    kind: "lead",
    cell: ({ seq, event, tool, model, server, agent }) => {
      const subject = tool ?? model ?? server ?? agent;
      return (
        <a className="row-link" href={linkTo(`audit/${seq}`, query)}>
          {event} <span className="soft">{typeof subject === "string" && <Name>{subject}</Name>}</span>
        </a>
      );
    },
  },
  { title: "Who", kind: "name", cell: whoOf },
  { title: "Outcome", kind: "short", cell: outcomeOf },
  // A job's total is the sum of its calls' costs, which the column already has.
  {
    title: "Cost",
    kind: "number",
    cell: ({ event, cost_usd }) => (cost_usd && event !== "job.ended" ? usd(cost_usd) : null),
  },
];

export function Audit() {
  const { query } = useRoute();
  const { before, ...filters } = query;
  const isFiltered = Object.values(filters).some(Boolean);
  const entries = useApi<Paged<Entry>>(withQuery("/audit/entries", { ...filters, before, limit: 50 }), {
    every: before ? false : LIVE_MS,
    smooth: true,
  });
  const csv = (
    <Download href={withQuery("/api/audit/export.csv", filters)} name="propylon-audit.csv">
      CSV
    </Download>
  );
  return (
    <Page title="Audit" lede="Everything that passed the gateway, in a log that anyone can verify." actions={csv}>
      <Filters key={withQuery("", filters)} filters={filters} />
      <div className="audit">
        <Anchoring />
        <Section title="Entries" aside={!before && <Badge state="running" label="live" />}>
          <Loaded query={entries}>
            {({ items, next }) => (
              <>
                {items.length > 0 && <Table columns={columnsFor(query)} rows={items} keyOf={({ seq }) => seq} />}
                {items.length === 0 && (
                  <Empty title={next === null ? "No entry matches" : "None in this stretch of the log"}>
                    {next === null ? "A filter matches a whole name, exactly." : "Older entries may match."}
                  </Empty>
                )}
                <Pager next={next} />
              </>
            )}
          </Loaded>
        </Section>
        {isFiltered ? <Excerpt filters={filters} /> : <WholeLog />}
      </div>
    </Page>
  );
}
