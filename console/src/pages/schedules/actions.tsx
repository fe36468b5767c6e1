import type { ScheduleView } from "../../../../src/http/admin/routes/schedules.ts";
import { api, useAction } from "../../api.ts";
import { goTo } from "../../route.ts";
import { useMay } from "../../session.ts";
import { Ask } from "../../ui/ask.tsx";
import { Failure } from "../../ui/states.tsx";

export function Actions({ schedule: { id, state, approval_id } }: { schedule: ScheduleView }) {
  const [mayChange, mayRun] = [useMay("approver"), useMay("admin")];
  const action = useAction((verb: string) => api("POST", `/schedules/${id}/${verb}`));
  const button = (label: string, verb: string) => (
    <button type="button" disabled={action.isPending} onClick={() => action.mutate(verb)}>
      {label}
    </button>
  );
  if (!mayChange) return null;
  return (
    <>
      <Failure error={action.error} />
      <div className="inline">
        {state === "active" && button("Pause", "pause")}
        {state === "paused" && button("Resume", "resume")}
        {mayRun && button("Run now", "run")}
        {approval_id && (
          <Ask
            label="Delete"
            className="danger"
            title="Delete this schedule?"
            confirm="Delete it"
            act={() => api("DELETE", `/schedules/${id}`).then(() => goTo("schedules"))}
          >
            <p>It never runs again, and its allowances end. A job that it has started goes on.</p>
          </Ask>
        )}
      </div>
    </>
  );
}
