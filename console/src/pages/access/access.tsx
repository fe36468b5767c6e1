import { dollars } from "../../../../src/core/money.ts";
import type { CallerView } from "../../../../src/http/admin/routes/callers.ts";
import { useApi } from "../../api.ts";
import { count, duration } from "../../format.ts";
import { Facts, Page, Section } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Names } from "../../ui/text.tsx";
import { Credentials } from "./credentials.tsx";

export function Access() {
  const callers = useApi<CallerView[]>("/callers", { every: 15_000 });
  return (
    <Page title="Access" lede="What each caller may do, and the credentials that let it in.">
      <Section title="Callers">
        <Loaded query={callers}>
          {(all) =>
            all.length === 0 ? (
              <Empty title="There are no callers">
                No client can connect until <code>propylon.yaml</code> names one under <code>callers</code>.
              </Empty>
            ) : (
              <div className="halves">
                {all.map((caller) => (
                  <Caller key={caller.id} caller={caller} />
                ))}
              </div>
            )
          }
        </Loaded>
      </Section>
      <Credentials callers={callers.data?.map(({ id }) => id) ?? []} />
    </Page>
  );
}

function Caller({ caller }: { caller: CallerView }) {
  const {
    job_usd = 0,
    job_seconds = 0,
    job_steps = 0,
    day_usd,
    actor_day_usd,
    day_tokens,
    calls_per_minute = 0,
  } = caller.limits;
  const some = (names: readonly string[] | null) => names && names.length > 0 && <Names names={names} />;
  const daily = [
    day_usd !== undefined && dollars(day_usd),
    actor_day_usd !== undefined && `${dollars(actor_day_usd)} for each actor`,
    day_tokens !== undefined && count(day_tokens, "token"),
  ];
  return (
    <div className="card stack">
      <h3>{caller.id}</h3>
      <Facts
        facts={{
          Tools: <Scope patterns={caller.tools} tools={caller.may_call} />,
          "In jobs": <Scope patterns={caller.job_tools} tools={caller.jobs_may_call} />,
          "Models on /v1": some(caller.models),
          Resources: some(caller.resources_from),
          Actors: some(caller.actors),
          Memory: some(caller.memory),
          Hosts: some(caller.hosts),
          Folders: some(Object.entries(caller.folders).map(([name, path]) => `${name}: ${path}`)),
          "A job": `${dollars(job_usd)}, ${duration(job_seconds * 1000)}, ${count(job_steps, "step")}`,
          "A day": daily.filter(Boolean).join(", ") || "No money limit",
          "A minute": count(calls_per_minute, "call"),
        }}
      />
    </div>
  );
}

function Scope({ patterns, tools }: { patterns: readonly string[]; tools: readonly string[] }) {
  return (
    <>
      <Names names={patterns} />
      {patterns.length > 0 && (
        <details>
          <summary>{count(tools.length, "tool")} today</summary>
          <Names names={tools} />
        </details>
      )}
    </>
  );
}
