import type { ToolView } from "../../../../src/http/admin/routes/tools.ts";
import { api, useAction } from "../../api.ts";
import { useMay } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Failure } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";

export function HeldTool({ tool: { id, state, effect, digest, diff }, isHeld }: { tool: ToolView; isHeld: boolean }) {
  // The digest keeps a change that arrives after this was drawn from being accepted unseen.
  const accept = useAction(() => api("POST", `/tools/${id}/accept`, { digest }));
  return (
    <div className="card stack">
      <div className="inline">
        <h3>
          <Name>{id}</Name>
        </h3>
        {isHeld ? (
          <Badge state={state} />
        ) : (
          <Badge state="pinned" label={accept.isSuccess ? "accepted" : "no longer held"} />
        )}
      </div>
      <Diff text={diff ?? ""} />
      <Failure error={accept.error} />
      <div className="inline">
        {useMay("admin") && (
          <button
            type="button"
            aria-label={`Accept ${id}`}
            disabled={accept.isPending || !isHeld}
            onClick={() => accept.mutate()}
          >
            Accept
          </button>
        )}
        <span className="soft small">
          Once an admin accepts it, models read this definition, and it counts as a {effect}.
        </span>
      </div>
    </div>
  );
}
