import type { SpendView } from "../../../../src/doors/admin/routes/spend.ts";
import { useApi, withQuery } from "../../api.ts";
import { count, usd } from "../../format.ts";
import { goTo, useRoute } from "../../route.ts";
import { Bar, Choice, Page, Section, Tile } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Words } from "../../ui/text.tsx";
import { DayChart } from "./day-chart.tsx";
import { type Grouping, lastDays, sum, totalsBy } from "./totals.ts";

const SPANS = { "7 days": 7, "30 days": 30, "90 days": 90 };
const STACKS = { Caller: "caller", Model: "model" };

const byCaller: Grouping = ({ caller }) => caller;
const byModel: Grouping = ({ model, tool }) => model ?? `${tool} (tool)`;

export function Spend() {
  const { query } = useRoute();
  const span = Object.values(SPANS).find((days) => String(days) === query.days) ?? 30;
  const stack = query.by === "model" ? "model" : "caller";
  const days = lastDays(span);
  const spend = useApi<SpendView[]>(withQuery("/spend", { days: span }), { every: 10_000, smooth: true });
  const choose = (change: object) => goTo("spend", { ...query, ...change });

  return (
    <Page
      title="Spend"
      lede="What model calls and priced tools have cost, in UTC days."
      actions={<Choice label="Span" options={SPANS} chosen={span} onChoose={(next) => choose({ days: next })} />}
    >
      <Loaded query={spend}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title={`Nothing was spent in ${span} days`}>
              Costs appear here once a job calls a model, or a caller uses a tool that has a <code>price</code>.
            </Empty>
          ) : (
            <>
              <Totals rows={rows} span={span} />
              <Section
                title="By day"
                aside={<Choice label="Stack by" options={STACKS} chosen={stack} onChoose={(by) => choose({ by })} />}
              >
                <DayChart days={days} rows={rows} grouping={stack === "model" ? byModel : byCaller} />
              </Section>
              <div className="halves">
                <Ranking title="By caller" rows={rows} grouping={byCaller} />
                <Ranking title="By model" rows={rows} grouping={byModel} />
              </div>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Totals({ rows, span }: { rows: readonly SpendView[]; span: number }) {
  const estimated = sum(rows, "estimated_usd");
  const today = rows.filter(({ state }) => state === "open");
  const tokens = sum(rows, "input_tokens") + sum(rows, "output_tokens");
  return (
    <div className="tiles">
      <Tile label="Today" figure={usd(sum(today, "cost_usd"))}>
        <span className="soft small">{count(sum(today, "calls"), "call")}</span>
      </Tile>
      <Tile label={`${span} days`} figure={usd(sum(rows, "cost_usd"))}>
        <span className="soft small">
          {estimated > 0 ? `${usd(estimated)} of it estimated` : count(sum(rows, "calls"), "call")}
        </span>
      </Tile>
      <Tile label="Tokens" figure={tokens.toLocaleString("en-US", { notation: "compact" })}>
        <span className="soft small">in and out</span>
      </Tile>
    </div>
  );
}

function Ranking({ title, rows, grouping }: { title: string; rows: readonly SpendView[]; grouping: Grouping }) {
  const totals = totalsBy(rows, grouping);
  return (
    <Section title={title}>
      <ol className="card stack ranking">
        {totals.map(({ name, cost, calls }) => (
          <li key={name}>
            <Words>{name}</Words>
            <span className="soft small">{count(calls, "call")}</span>
            <strong>{usd(cost)}</strong>
            <Bar share={cost / (totals[0]?.cost ?? 0)} tone="plain" />
          </li>
        ))}
      </ol>
    </Section>
  );
}
