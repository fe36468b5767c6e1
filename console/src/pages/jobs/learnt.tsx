import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import type { HomeVersionView } from "../../../../src/http/admin/routes/home.ts";
import { LIVE_MS, useApi, withQuery } from "../../api.ts";
import { linkTo } from "../../route.ts";
import { Clipped } from "../../ui/clipped.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Section } from "../../ui/page.tsx";
import type { Paged } from "../../ui/pager.tsx";
import { Failure, Notice } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";
import { WriteBadge } from "../inbox/inbox.tsx";

const isUnkept = ({ tool, state }: ApprovalView) => tool === "home_update" && state !== "done";
const mayYetBeKept = (write: ApprovalView) =>
  isUnkept(write) && !["denied", "expired", "withdrawn", "failed"].includes(write.state);

/** What a job has changed in its owner's home. A change that needs a person is decided after the job has ended. */
export function Learnt({ jobId }: { jobId: string }) {
  const writes = useApi<Paged<ApprovalView>>(withQuery("/approvals", { job_id: jobId, brief: true, limit: 20 }), {
    every: (page) => (!page || page.items.some(mayYetBeKept) ? LIVE_MS : false),
  });
  const unkept = writes.data?.items.filter(isUnkept);
  // The key has the versions read again when one more has been kept.
  return unkept && <Changes key={unkept.length} jobId={jobId} unkept={unkept} />;
}

function Changes({ jobId, unkept }: { jobId: string; unkept: readonly ApprovalView[] }) {
  const { data: versions = [], error } = useApi<HomeVersionView[]>(`/jobs/${jobId}/home`, { every: false });
  if (versions.length + unkept.length === 0 && !error) return null;
  return (
    <Section title="What it learnt">
      <Failure error={error} />
      {unkept.map((write) => (
        <Unkept key={write.id} write={write} />
      ))}
      {versions.map(({ id, changes }) => (
        <div key={id} className="card stack">
          {changes.map(({ path, change, diff }) => (
            <div key={path} className="change">
              <p>
                <Name>{path}</Name>{" "}
                <span className="soft small">
                  {change} in version {id}
                </span>
              </p>
              {diff === null ? (
                <p className="soft small">It is not text, or it differs too much to be compared.</p>
              ) : (
                <Clipped text={diff.replace(/^@@.*\n/, "").trimEnd()}>{(shown) => <Diff text={shown} />}</Clipped>
              )}
            </div>
          ))}
        </div>
      ))}
    </Section>
  );
}

function Unkept({ write }: { write: ApprovalView }) {
  const link = linkTo(`inbox/${write.id}`);
  if (write.state !== "pending")
    return (
      <p className="card inline">
        <WriteBadge write={write} />
        <a href={link}>A change that has not been kept</a>
      </p>
    );
  return (
    <Notice tone="wait" title="A change waits for a decision">
      <p>Later jobs do not see it until a person has approved it.</p>
      <a className="button" href={link}>
        Review the change
      </a>
    </Notice>
  );
}
