import type { CheckpointView, LogView } from "../../../../src/doors/admin/routes/audit-proofs.ts";
import { api, useAction, useApi } from "../../api.ts";
import { count, duration } from "../../format.ts";
import { Badge } from "../../ui/badge.tsx";
import { Download } from "../../ui/download.tsx";
import { Section } from "../../ui/page.tsx";
import { Failure, Loaded } from "../../ui/states.tsx";
import { Name, When, Words } from "../../ui/text.tsx";
import { Verify } from "./verify.tsx";

export function Anchoring() {
  const log = useApi<LogView>("/audit");
  return (
    <Section title="Anchoring" aside={log.data && <Badge state={log.data.state} />}>
      <Loaded query={log}>
        {({ size, anchors, anchor_seconds }) => (
          <div className="card stack small">
            <p>
              <strong>{count(size, "entry", "entries")}.</strong>{" "}
              {anchors.length > 0 ? (
                `A signed checkpoint goes to each anchor every ${duration(anchor_seconds * 1000)}.`
              ) : (
                <>
                  No checkpoint is kept anywhere else, so the newest entries could be removed unnoticed. Name a file or
                  a URL under <code>audit.anchors</code>.
                </>
              )}
            </p>
            {anchors.map((anchor) => (
              <Anchor key={anchor.id} anchor={anchor} />
            ))}
          </div>
        )}
      </Loaded>
      <WholeLog />
    </Section>
  );
}

function Anchor({ anchor }: { anchor: LogView["anchors"][number] }) {
  const { state, target, size, anchored_at, age_seconds, error } = anchor;
  return (
    <div className="anchor">
      <Name>{target}</Name>
      <p className="inline soft">
        {/* Between two rounds an anchor always lacks the newest entries, which is no cause for alarm. */}
        <Badge state={state === "failing" ? state : "ok"} />
        <span>
          {anchored_at ? count(size, "entry", "entries") : "Nothing sent yet"}
          {anchored_at && ", "}
          {anchored_at && <When time={anchored_at} />}
        </span>
      </p>
      {state === "failing" && (
        <p>
          <Words>{`Behind by ${duration(age_seconds * 1000)}. ${error ?? ""}`}</Words>
        </p>
      )}
    </div>
  );
}

/** An export verifies only against a checkpoint of the same entries, so the two are made together. */
function WholeLog() {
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
