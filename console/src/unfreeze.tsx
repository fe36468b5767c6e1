import type { ApprovalView } from "../../src/http/admin/routes/approvals/views.ts";
import { api, useApi } from "./api.ts";
import { count } from "./format.ts";
import { linkTo } from "./route.ts";
import { Ask } from "./ui/ask.tsx";
import type { Paged } from "./ui/pager.tsx";
import { Preview } from "./ui/preview.tsx";
import { Failure, Loaded } from "./ui/states.tsx";
import { Name, Owner } from "./ui/text.tsx";

const UNSENT = "/approvals?state=approved&brief=true&limit=1000";

const WHEN_UNFROZEN = {
  gateway: "",
  capability: " It is sent when the holder of its capability calls.",
  agent: " The agent runs it by itself, if it still asks for it.",
};

export function Unfreeze() {
  const isListed = useApi(UNSENT, { every: false }).isSuccess;
  return (
    <Ask
      label="Unfreeze"
      title="Let writes go on?"
      confirm="Unfreeze writes"
      canConfirm={isListed}
      act={() => api("POST", "/unfreeze")}
    >
      <Unsent />
    </Ask>
  );
}

function Unsent() {
  const unsent = useApi<Paged<ApprovalView>>(UNSENT);
  if (unsent.isRefetchError) return <Failure error={unsent.error} />;
  return (
    <Loaded query={unsent}>
      {({ items, next }) =>
        items.length === 0 ? (
          <p>No approved write is waiting, so unfreezing sends nothing by itself.</p>
        ) : (
          <>
            <p>
              Unfreezing lets {next !== null && "more than "}
              {count(items.length, "approved write")} go at once.{next !== null && " These are the newest."}
            </p>
            <ol className="stack unsent">
              {items.toReversed().map((write) => (
                <UnsentWrite key={write.id} write={write} />
              ))}
            </ol>
          </>
        )
      }
    </Loaded>
  );
}

function UnsentWrite({ write }: { write: ApprovalView }) {
  return (
    <li>
      <a href={linkTo(`inbox/${write.id}`)} onClick={({ currentTarget }) => currentTarget.closest("dialog")?.close()}>
        <Name>{write.tool}</Name>
      </a>
      <Preview args={write.arguments} />
      <p className="soft small">
        Asked by <Owner {...write} />, approved by {write.decided_by ?? "a rule"}.{WHEN_UNFROZEN[write.release]}
      </p>
    </li>
  );
}
