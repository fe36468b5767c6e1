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

export function UnfinishedWrites({ job }: { job: JobView }) {
  // While a job runs, a write on its way is ordinary, and a notice for each would make the page jump.
  const writes = job.unfinished_writes.filter(({ stage }) => job.finished_at || stage === "unsettled");
  return writes.map(({ id, tool, stage }) => (
    <Notice key={id} tone={WORDS[stage].tone} title={WORDS[stage].title}>
      <p>
        <Name>{tool}</Name> {WORDS[stage].rest}
      </p>
      <a className="button" href={linkTo(`inbox/${id}`)}>
        {stage === "unsettled" ? "Settle it" : "See the write"}
      </a>
    </Notice>
  ));
}
