import type { SpendView } from "../../../../src/http/admin/routes/spend.ts";
import { useApi, withQuery } from "../../api.ts";
import { usd } from "../../format.ts";
import { goTo, useRoute } from "../../route.ts";
import { Bar, Choice, Page, Section, Tile } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Words } from "../../ui/text.tsx";
import { DayChart } from "./day-chart.tsx";
import { DayList } from "./day-list.tsx";
import { CALLS, COST, type Grouping, lastDays, type Measure, sum, TOKENS, total, totalsBy } from "./totals.ts";

const SPANS = { "7 days": 7, "30 days": 30, "90 days": 90 };
const STACKS = { Caller: "caller", Model: "model" };

const byCaller: Grouping = ({ caller }) => caller;
const byModel: Grouping = ({ model, tool }) => model ?? `${tool} (tool)`;

export function Spend() {
  const { query } = useRoute();
  const span = Object.values(SPANS).find((days) => String(days) === query.days) ?? 30;
  const spend = useApi<SpendView[]>(withQuery("/spend", { days: span }), { every: 10_000, smooth: true });
  const spans = (
    <Choice label="Span" options={SPANS} chosen={span} onChoose={(days) => goTo("spend", { ...query, days })} />
  );
  return (
    <Page title="Spend" lede="What model calls and priced tools have cost, in UTC days." actions={spans}>
      <Loaded query={spend}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title={`Nothing was spent in ${span} days`}>
              Costs appear here once a job calls a model, or a caller uses a tool that has a <code>price</code>.
            </Empty>
          ) : (
            <>
              <Totals rows={rows} span={span} />
              <Charts rows={rows} span={span} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

type Spent = { readonly rows: readonly SpendView[]; readonly span: number };

function Totals({ rows, span }: Spent) {
  const estimated = sum(rows, { of: (row) => row.estimated_usd });
  const saved = sum(rows, { of: (row) => row.saved_usd });
  const today = rows.filter(({ state }) => state === "open");
  return (
    <div className="tiles">
      <Tile label="Today" figure={total(today, COST)}>
        <span className="soft small">{total(today, CALLS)}</span>
      </Tile>
      <Tile label={`${span} days`} figure={total(rows, COST)}>
        <span className="soft small">{estimated > 0 ? `${usd(estimated)} of it estimated` : total(rows, CALLS)}</span>
      </Tile>
      <Tile label="Tokens" figure={total(rows, TOKENS)}>
        <span className="soft small">in and out</span>
      </Tile>
      {saved > 0 && (
        <Tile label="Saved by caching" figure={usd(saved)}>
          <span className="soft small">
            {TOKENS.say(sum(rows, { of: (row) => row.cached_tokens }))} tokens read from a cache
          </span>
        </Tile>
      )}
    </div>
  );
}

function Charts({ rows, span }: Spent) {
  const { query } = useRoute();
  const stack = query.by === "model" ? "model" : "caller";
  const grouping = stack === "model" ? byModel : byCaller;
  const stacks = (
    <Choice label="Stack by" options={STACKS} chosen={stack} onChoose={(by) => goTo("spend", { ...query, by })} />
  );
  // With only free models, charts of money would be blank.
  const measure = sum(rows, COST) > 0 ? COST : TOKENS;
  const what = measure === COST ? "Cost" : "Tokens";
  return (
    <>
      <Section title={`${what} by day`} aside={stacks}>
        <DayChart days={lastDays(span)} rows={rows} grouping={grouping} measure={measure} />
        <DayList rows={rows} grouping={grouping} measure={measure} />
      </Section>
      <div className="halves">
        <Ranking title={`${what} by caller`} totals={totalsBy(rows, byCaller, measure)} measure={measure} />
        <Ranking title={`${what} by model`} totals={totalsBy(rows, byModel, measure)} measure={measure} />
      </div>
    </>
  );
}

function Ranking({ title, totals, measure }: { title: string; totals: ReturnType<typeof totalsBy>; measure: Measure }) {
  return (
    <Section title={title}>
      <ol className="card stack ranking">
        {totals.map(({ name, amount, calls }) => (
          <li key={name}>
            <Words>{name}</Words>
            <span className="soft small">{CALLS.say(calls)}</span>
            <strong>{measure.say(amount)}</strong>
            <Bar share={amount / (totals[0]?.amount ?? 0)} tone="plain" />
          </li>
        ))}
      </ol>
    </Section>
  );
}
