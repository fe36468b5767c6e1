import { useState } from "react";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { api, useAction } from "../../api.ts";
import { useMay } from "../../session.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Secret } from "../../ui/secret.tsx";
import { Failure, Notice } from "../../ui/states.tsx";
import { Words } from "../../ui/text.tsx";
import { meaningOf } from "./meaning.ts";

const STANDING: Readonly<Record<ApprovalView["state"], readonly [title: string, meaning: string]>> = {
  pending: ["Waiting for someone else", "Your role, or the rule's list of approvers, does not let you decide this."],
  approved: ["Approved", "It has not run yet."],
  dispatching: ["Approved", "It is being sent."],
  done: ["Done", "It happened once."],
  released: ["Approved", "The agent was told to go ahead, and runs this tool itself."],
  failed: ["Failed", "It was sent, and did not succeed."],
  denied: ["Denied", "Nothing was sent."],
  expired: ["Lapsed", "Its time ran out."],
  withdrawn: ["Withdrawn", "Its job ended, or it was no longer allowed."],
  unknown: ["It may or may not have happened", "It was sent, and no answer came back."],
};

const WARNINGS = {
  sends_secret: "A secret would leave",
  sends_placeholder: "It holds a placeholder",
  ran_recently: "This ran before",
};

type Move = { readonly verb: "approve" | "deny" | "settle"; readonly as?: "done" | "not-done" };

export function Decision({ write }: { write: ApprovalView }) {
  const [note, setNote] = useState("");
  const decide = useAction(({ verb, as }: Move) =>
    api<{ capability?: string }>("POST", `/approvals/${write.id}/${verb}`, { as, note: note.trim() || undefined }),
  );
  const maySettle = useMay("approver") && write.needs_settling;
  const mayDecide = write.state === "pending" && write.may_decide;
  const holdsSecret = write.warnings.some(({ code }) => code === "sends_secret");
  const button = (label: string, move: Move, className?: string) => (
    <button
      type="button"
      className={className}
      disabled={decide.isPending}
      onClick={() => decide.mutate(move, { onSuccess: () => setNote("") })}
    >
      {label}
    </button>
  );

  return (
    <>
      {write.warnings.map(({ code, text }) => (
        <Notice key={code} tone="bad" title={WARNINGS[code]}>
          <Words>{text}</Words>
        </Notice>
      ))}
      {!mayDecide && <Standing write={write} />}
      {decide.data?.capability && <Secret title="The capability" secret={decide.data.capability} />}
      <Failure error={decide.error} />
      {(mayDecide || maySettle) && (
        <div className="decision">
          <input
            aria-label="Note"
            placeholder="Add a note (optional)"
            maxLength={4000}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
          {mayDecide
            ? button("Deny", { verb: "deny" }, "danger")
            : button("It did not", { verb: "settle", as: "not-done" })}
          {mayDecide
            ? button("Approve", { verb: "approve" }, "primary")
            : button("It happened", { verb: "settle", as: "done" })}
          <p className="soft small">
            {mayDecide
              ? `${meaningOf(write).onApproval}${holdsSecret ? " The hidden secret goes with it." : ""}`
              : "Look at the server, then say what you found. Until then the same call is refused."}
          </p>
        </div>
      )}
    </>
  );
}

function Standing({ write }: { write: ApprovalView }) {
  const { state, decided_by, settled_by, note, settle_note } = write;
  const [title, usual] = STANDING[state];
  const meaning = meaningOf(write).once?.[state] ?? usual;
  const sentences = [
    // A person's word on an unknown outcome stands in for the server's answer.
    settled_by ? `${settled_by} settled it as ${state === "done" ? "done" : "not done"}.` : meaning,
    settle_note && `“${settle_note}”`,
    decided_by && `${state === "denied" ? "Denied" : "Approved"} by ${decided_by}.`,
    note && `“${note}”`,
  ];
  return (
    <Notice tone={toneOf(state)} title={title}>
      <Words>{sentences.filter(Boolean).join(" ")}</Words>
    </Notice>
  );
}
