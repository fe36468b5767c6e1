import type { LogView } from "../../../../src/http/admin/routes/audit/proofs.ts";
import { useApi } from "../../api.ts";
import { count, duration } from "../../format.ts";
import { Badge } from "../../ui/badge.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Name, When, Words } from "../../ui/text.tsx";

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
    </Section>
  );
}

function Anchor({ anchor }: { anchor: LogView["anchors"][number] }) {
  const { state, target, size, anchored_at, lag_seconds, error } = anchor;
  return (
    <div className="anchor">
      <Name>{target}</Name>
      <p className="inline soft">
        {/* Between two rounds an anchor always lacks the newest entries, which is no cause for alarm. */}
        <Badge state={state === "failing" ? state : "ok"} />
        <span>
          {anchored_at ? `Covers ${count(size, "entry", "entries")}` : "Nothing sent yet"}
          {anchored_at && " · "}
          {anchored_at && <When time={anchored_at} />}
        </span>
      </p>
      {state === "failing" && (
        <p>
          <Words>{`Behind by ${duration(lag_seconds * 1000)}. ${error ?? ""}`}</Words>
        </p>
      )}
    </div>
  );
}
