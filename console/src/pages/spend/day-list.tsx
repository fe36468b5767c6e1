import { useState } from "react";
import type { SpendView } from "../../../../src/http/admin/routes/spend.ts";
import { count } from "../../format.ts";
import { More } from "../../ui/clipped.tsx";
import { Words } from "../../ui/text.tsx";
import { dayName, type Grouping, type Measure, total, totalsBy } from "./totals.ts";

const MAX_LISTED = 7;

interface ListProps {
  readonly rows: readonly SpendView[];
  readonly grouping: Grouping;
  readonly measure: Measure;
}

/** The chart's figures, newest first. A finger or a keyboard cannot hover over a column. */
export function DayList({ rows, grouping, measure }: ListProps) {
  const [isWhole, setWhole] = useState(false);
  const days = [...Map.groupBy(rows, ({ day }) => day)];
  return (
    <div className="card stack">
      <ol className="day-list" aria-label="Each day">
        {(isWhole ? days : days.slice(0, MAX_LISTED)).map(([day, spent]) => (
          <li key={day}>
            <time dateTime={day}>{dayName(day)}</time>
            <span className="soft small">
              <Words>
                {totalsBy(spent, grouping, measure)
                  .map(({ name, amount }) => `${name} ${measure.say(amount)}`)
                  .join(" · ")}
              </Words>
            </span>
            <strong className="number">{total(spent, measure)}</strong>
          </li>
        ))}
      </ol>
      {days.length > MAX_LISTED && (
        <More isWhole={isWhole} onChange={setWhole} label={`Show all ${count(days.length, "day")}`} />
      )}
    </div>
  );
}
