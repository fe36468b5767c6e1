import type { CheckpointView } from "../../../../src/http/admin/routes/audit/proofs.ts";
import { api, useAction } from "../../api.ts";
import { Download } from "../../ui/download.tsx";
import { Failure } from "../../ui/states.tsx";
import { Verify } from "./verify.tsx";

/** An export verifies only against a checkpoint of the same entries, so the two are made together. */
export function WholeLog() {
  const sign = useAction(() => api<CheckpointView>("GET", "/audit/checkpoint"));
  return (
    <div className="card stack small">
      <p>To have someone else check the whole log, give them a copy and a signed checkpoint.</p>
      {sign.data ? (
        <>
          <div className="inline">
            <Download href={`/api/audit/export?before=${sign.data.size}`} name="propylon-audit.jsonl">
              Log
            </Download>
            <Download
              href={`data:text/plain;charset=utf-8,${encodeURIComponent(sign.data.note)}`}
              name="checkpoint.txt"
            >
              Checkpoint
            </Download>
          </div>
          <Verify file="propylon-audit.jsonl" checkpoint="checkpoint.txt" />
        </>
      ) : (
        <button type="button" disabled={sign.isPending} onClick={() => sign.mutate()}>
          Prepare a copy
        </button>
      )}
      <Failure error={sign.error} />
    </div>
  );
}
