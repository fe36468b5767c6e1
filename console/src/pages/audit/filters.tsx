import { useApi } from "../../api.ts";
import { goTo, linkTo } from "../../route.ts";
import { type Filled, filledIn } from "../../ui/ask.tsx";
import { Name } from "../../ui/text.tsx";

const NAMES = { caller: "Caller", actor: "Actor", tool: "Tool", event: "Event" };
const TIMES = { since: "From", until: "Until" };

// A time field holds local time with no zone, and a link holds UTC.
const toUtc = (local: string | undefined) => local && new Date(local).toISOString();

function toLocal(utc: string | undefined): string {
  const date = new Date(utc ?? "");
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function Filters({ filters }: { filters: Filled }) {
  const known = useApi<Record<string, string[]>>("/audit/values", { every: false }).data;
  const isFiltered = Object.keys(filters).length > 0;
  const apply = (filled: Filled) =>
    goTo("audit", { job_id: filters.job_id, ...filled, since: toUtc(filled.since), until: toUtc(filled.until) });

  return (
    <details className="filters" open={isFiltered || matchMedia("(width >= 52rem)").matches}>
      <summary>Filters</summary>
      <form onSubmit={(event) => apply(filledIn(event))}>
        {Object.entries(NAMES).map(([name, label]) => (
          <label key={name}>
            {label}
            <input name={name} list={`${name}s`} defaultValue={filters[name]} placeholder="Any" autoCapitalize="none" />
            <datalist id={`${name}s`}>
              {known?.[name]?.map((value) => (
                <option key={value} value={value} />
              ))}
            </datalist>
          </label>
        ))}
        {Object.entries(TIMES).map(([name, label]) => (
          <label key={name} className="time">
            {label}
            <input name={name} type="datetime-local" max="9999-12-31T23:59" defaultValue={toLocal(filters[name])} />
          </label>
        ))}
        <button type="submit">Filter</button>
      </form>
      {isFiltered && (
        <p className="inline soft small">
          {filters.job_id && (
            <span>
              Only job <Name>{filters.job_id}</Name>.
            </span>
          )}
          <a href={linkTo("audit")}>Clear the filters</a>
        </p>
      )}
    </details>
  );
}
