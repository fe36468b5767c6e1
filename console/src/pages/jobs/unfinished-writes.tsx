import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import { linkTo } from "../../route.ts";
import { Notice } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";

const WORDS = {
  approved: { tone: "wait", title: "A write has not been sent yet", rest: "is approved, and waits to be sent." },
  dispatching: { tone: "busy", title: "A write is still under way", rest: "was sent, and has not answered yet." },
  unsettled: {
    tone: "bad",
    title: "A write may or may not have happened",
    rest: "was sent, and somebody has to look at the server and say what became of it.",
  },
} as const;

/** A request that waits for a decision has its own notice. */
export function UnfinishedWrites({ job }: { job: JobView }) {
  return job.unfinished_writes.map(({ id, tool, stage }) => {
    // While a job runs, a write on its way is ordinary, and a notice for each would make the page jump.
    if (stage === "pending" || !(job.finished_at || stage === "unsettled")) return null;
    const { tone, title, rest } = WORDS[stage];
    return (
      <Notice key={id} tone={tone} title={title}>
        <p>
          <Name>{tool}</Name> {rest}
        </p>
        <a className="button" href={linkTo(`inbox/${id}`)}>
          {stage === "unsettled" ? "Settle it" : "See the write"}
        </a>
      </Notice>
    );
  });
}
