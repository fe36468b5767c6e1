import type { JobView, StartedJob } from "../../../../src/http/admin/routes/jobs/views.ts";
import { api } from "../../api.ts";
import { usd } from "../../format.ts";
import { goTo } from "../../route.ts";
import { Ask, type Filled, numberIn } from "../../ui/ask.tsx";
import { keepWarnings } from "./start-warnings.tsx";

export function Resume({ job, costUsd }: { job: JobView; costUsd: number }) {
  async function resume({ max_cost_usd, max_duration_s }: Filled) {
    const limits = { max_cost_usd: numberIn(max_cost_usd), max_duration_s: numberIn(max_duration_s) };
    const { id, warnings } = await api<StartedJob>("POST", `/jobs/${job.id}/resume`, limits);
    keepWarnings(id, warnings);
    goTo(`jobs/${id}`);
  }
  return (
    <Ask label="Resume" className="primary" title="Resume this job?" confirm="Resume it" act={resume}>
      <p>
        A new job carries on with its files, and is told what was done. No write is sent again without a person's yes.
        This one has cost {usd(job.cost_usd ?? 0)}.
      </p>
      <div className="fields">
        <label>
          More money, in dollars
          <input name="max_cost_usd" type="number" min="0" step="any" defaultValue={costUsd} />
        </label>
        <label>
          More time, in seconds
          <input name="max_duration_s" type="number" min="1" step="any" placeholder="As before" />
        </label>
      </div>
    </Ask>
  );
}
