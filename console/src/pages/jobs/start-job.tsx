import { useState } from "react";
import type { CallerView } from "../../../../src/http/admin/routes/callers.ts";
import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import type { StatusView } from "../../../../src/http/admin/routes/status.ts";
import { api, useApi } from "../../api.ts";
import { goTo } from "../../route.ts";
import { Ask, type Filled } from "../../ui/ask.tsx";
import { Loaded } from "../../ui/states.tsx";

const numberIn = (text: string | undefined) => (text === undefined ? undefined : Number(text));

async function start({ max_cost_usd, max_duration_s, tools_allowed, ...fields }: Filled, request_id: string) {
  const { id } = await api<JobView>("POST", "/jobs", {
    ...fields,
    request_id,
    max_cost_usd: numberIn(max_cost_usd),
    max_duration_s: numberIn(max_duration_s),
    tools_allowed: tools_allowed?.split(/[\s,]+/).filter(Boolean),
  });
  goTo(`jobs/${id}`);
}

export function StartJob() {
  return (
    <Ask label="Start a job" className="primary" title="Start a job" confirm="Start" act={start}>
      <label>
        Task
        <textarea name="task" rows={4} required />
      </label>
      <Terms />
    </Ask>
  );
}

function Terms() {
  const callers = useApi<CallerView[]>("/callers", { every: false });
  const agents = useApi<StatusView>("/status").data?.health.filter(({ kind }) => kind === "agent") ?? [];
  const [chosen, choose] = useState<string>();
  const caller = callers.data?.find(({ id }) => id === chosen) ?? callers.data?.find(delegates) ?? callers.data?.[0];
  return (
    <Loaded query={callers}>
      {(all) => (
        <>
          <div className="fields">
            <label>
              As the caller
              <select name="caller" value={caller?.id} onChange={(event) => choose(event.target.value)}>
                {all.map(({ id }) => (
                  <option key={id}>{id}</option>
                ))}
              </select>
            </label>
            {caller?.actors && (
              <label>
                For the actor
                <input name="actor" placeholder={caller.actors.join(", ")} required />
              </label>
            )}
            {agents.length > 1 && (
              <label>
                Agent
                <select name="agent">
                  {agents.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </label>
            )}
          </div>
          <div className="fields">
            <label>
              Cost limit, in USD
              <input
                name="max_cost_usd"
                type="number"
                min="0"
                step="any"
                placeholder={`${caller?.limits.job_usd ?? ""}`}
              />
            </label>
            <label>
              Time limit, in seconds
              <input name="max_duration_s" type="number" min="1" placeholder={`${caller?.limits.job_seconds ?? ""}`} />
            </label>
          </div>
          <label>
            Only these tools
            <input name="tools_allowed" placeholder={caller?.job_tools.join(", ")} autoCapitalize="none" />
          </label>
          <p className="soft small">It runs on the caller's tools and budget. These fields can only narrow them.</p>
        </>
      )}
    </Loaded>
  );
}

const delegates = ({ may_call }: CallerView) => may_call.some((tool) => tool.endsWith("_execute_task"));
