import { useRef, useState } from "react";
import type { CallerView } from "../../../../src/http/admin/routes/callers.ts";
import type { UploadView } from "../../../../src/http/admin/routes/jobs/files.ts";
import type { StartedJob } from "../../../../src/http/admin/routes/jobs/views.ts";
import type { StatusView } from "../../../../src/http/admin/routes/status.ts";
import { api, isOutcomeUnknown, useApi } from "../../api.ts";
import { goTo } from "../../route.ts";
import { Ask, type Filled, numberIn } from "../../ui/ask.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Message } from "../../ui/text.tsx";
import { keepWarnings } from "./start-warnings.tsx";

/** Each try uploads anew. The gateway knows a repeated request by its files' hashes, so that still starts one job. */
async function upload(picker: HTMLInputElement | null) {
  const files = [];
  for (const file of picker?.files ?? []) {
    const { id } = await api<UploadView>("POST", "/uploads", file).catch((error) => {
      // Whether the file arrived may be unknown, but not what became of the job.
      throw isOutcomeUnknown(error) ? new Error(`No job was started. ${error.message}`) : error;
    });
    // An upload can take minutes, and whoever has closed the dialog meanwhile expects no job.
    if (!(picker?.isConnected && picker.closest("dialog")?.open)) throw new Error("No job was started.");
    files.push({ name: file.name, upload: id });
  }
  return files;
}

async function start(filled: Filled, picker: HTMLInputElement | null, request_id: string) {
  const { max_cost_usd, max_duration_s, tools_allowed, ...fields } = filled;
  const { id, warnings } = await api<StartedJob>("POST", "/jobs", {
    ...fields,
    request_id,
    files: await upload(picker),
    max_cost_usd: numberIn(max_cost_usd),
    max_duration_s: numberIn(max_duration_s),
    tools_allowed: tools_allowed?.split(/[\s,]+/).filter(Boolean),
  });
  keepWarnings(id, warnings);
  goTo(`jobs/${id}`);
}

export function StartJob() {
  const picker = useRef<HTMLInputElement>(null);
  const act = (filled: Filled, requestId: string) => start(filled, picker.current, requestId);
  return (
    <Ask label="Start a job" className="primary" title="Start a job" confirm="Start" act={act}>
      <label>
        Task
        <textarea name="task" rows={4} required />
      </label>
      <label>
        Files for its workspace
        <input ref={picker} type="file" data-name="files" multiple />
      </label>
      <Terms />
    </Ask>
  );
}

function Terms() {
  const callers = useApi<CallerView[]>("/callers", { every: false });
  const agents = useApi<StatusView>("/status").data?.health.filter(takesJobs) ?? [];
  const [chosenAgent, chooseAgent] = useState<string>();
  const agent = agents.find(({ name }) => name === chosenAgent) ?? agents[0];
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
                <select name="agent" value={agent?.name} onChange={(event) => chooseAgent(event.target.value)}>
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
          {agent?.mode && (
            <p className="soft small">
              <Message>{agent.mode}</Message>
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

const takesJobs = ({ kind, name }: StatusView["health"][number]) => kind === "agent" && !name.endsWith(".standing");

const delegates = ({ may_call }: CallerView) => may_call.some((tool) => tool.endsWith("_execute_task"));
