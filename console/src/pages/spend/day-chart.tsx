import type { SpendView } from "../../../../src/http/admin/routes/spend.ts";
import { Words } from "../../ui/text.tsx";
import { dayName, type Grouping, type Measure, roundUp, sum, totalsBy } from "./totals.ts";

/** The theme has one colour more, for all the others. */
const COLOURS = 5;
const OTHERS = "all others";

interface ChartProps {
  readonly days: readonly string[];
  readonly rows: readonly SpendView[];
  readonly grouping: Grouping;
  readonly measure: Measure;
}

/** A stacked column for each day. */
export function DayChart({ days, rows, grouping, measure }: ChartProps) {
  const groups = totalsBy(rows, grouping, measure).map(({ name }) => name);
  const series = groups.length > COLOURS + 1 ? [...groups.slice(0, COLOURS), OTHERS] : groups;
  const seriesOf: Grouping = (row) => (series.includes(grouping(row)) ? grouping(row) : OTHERS);
  const colourOf = (name: string) => `var(--series-${series.indexOf(name)})`;

  const byDay = Map.groupBy(rows, ({ day }) => day);
  const columns = days.map((day) => {
    const spent = byDay.get(day) ?? [];
    const parts = totalsBy(spent, seriesOf, measure).sort(
      (one, other) => series.indexOf(one.name) - series.indexOf(other.name),
    );
    return { day, total: sum(spent, measure), parts };
  });
  const top = roundUp(Math.max(...columns.map(({ total }) => total)));

  return (
    <figure className="card chart">
      <div className="axis amounts" aria-hidden="true">
        <span>{measure.say(top)}</span>
        <span>{measure.say(top / 2)}</span>
        <span>0</span>
      </div>
      <ol className="columns">
        {columns.map(({ day, total, parts }) => {
          const lines = [
            `${dayName(day)}: ${measure.say(total)}`,
            ...parts.map(({ name, amount }) => `${name} ${measure.say(amount)}`),
          ];
          return (
            <li key={day} title={lines.join("\n")}>
              <span className="unseen">{lines.join(", ")}</span>
              {parts.map(({ name, amount }) => (
                <div key={name} style={{ height: `${(amount / top) * 100}%`, background: colourOf(name) }} />
              ))}
            </li>
          );
        })}
      </ol>
      <div className="axis days" aria-hidden="true">
        <span>{dayName(days[0])}</span>
        <span>{dayName(days[days.length >> 1])}</span>
        <span>Today</span>
      </div>
      <figcaption className="inline small">
        {series.map((name) => (
          <span key={name}>
            <i style={{ background: colourOf(name) }} /> <Words>{name}</Words>
          </span>
        ))}
      </figcaption>
    </figure>
  );
}
