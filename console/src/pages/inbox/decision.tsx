import { useState } from "react";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import type { StatusView } from "../../../../src/http/admin/routes/status.ts";
import { api, useAction, useApi } from "../../api.ts";
import { linkTo } from "../../route.ts";
import { useMay } from "../../session.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Secret } from "../../ui/secret.tsx";
import { Failure, Notice } from "../../ui/states.tsx";
import { Words } from "../../ui/text.tsx";
import { Allow, type Wish } from "./allow.tsx";
import { MainArguments } from "./call.tsx";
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

const WHILE_FROZEN = "The gateway is frozen. It waits until an admin unfreezes, and its time stands still meanwhile.";

const BY_REASON: Readonly<Record<string, string>> = {
  taken_back: "The approval was taken back, and nothing was sent.",
  allowance_revoked: "Its allowance was revoked, and nothing was sent.",
  no_longer_asked: "The agent no longer asks for it, and nothing was sent.",
};

const WARNINGS = {
  sends_secret: "A secret would leave",
  sends_placeholder: "It holds a placeholder",
  ran_recently: "This ran before",
  may_repeat: "This may have been done already",
  needs_repeat: "A late approval does not run it",
};

type Move = { readonly verb: "approve" | "deny" | "settle"; readonly as?: "done" | "not-done"; readonly wish?: Wish };
type Answer = { readonly capability?: string; readonly allowance?: { readonly uses: number } };

/** `onDecided` is told how many other requests the decision has approved, by an allowance. */
export function Decision({ write, onDecided }: { write: ApprovalView; onDecided(covered: number): unknown }) {
  const [note, setNote] = useState("");
  const decide = useAction(async ({ verb, as, wish }: Move) => {
    const answer = await api<Answer>("POST", `/approvals/${write.id}/${verb}`, {
      as,
      ...wish,
      note: note.trim() || undefined,
    });
    // A capability is shown once, and on this page.
    if (verb !== "settle" && !answer.capability) await onDecided(answer.allowance?.uses ?? 0);
    return answer;
  });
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
      {mayDecide && <MainArguments write={write} />}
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
      {write.allowance_offer && (
        <Allow
          tool={write.tool}
          offer={write.allowance_offer}
          disabled={decide.isPending}
          onAllow={(wish) => decide.mutate({ verb: "approve", wish })}
        />
      )}
    </>
  );
}

function Standing({ write }: { write: ApprovalView }) {
  const { state, decided_by, settled_by, note, settle_note } = write;
  const [title, usual] = STANDING[state];
  const takeBack = useAction(() => api("POST", `/approvals/${write.id}/withdraw`));
  const isFrozen = Boolean(useApi<StatusView>("/status").data?.frozen) && state === "approved";
  const meaning = (isFrozen ? WHILE_FROZEN : BY_REASON[write.reason ?? ""]) ?? meaningOf(write).once?.[state] ?? usual;
  const sentences = [
    // A person's word on an unknown outcome stands in for the server's answer.
    settled_by ? `${settled_by} settled it as ${state === "done" ? "done" : "not done"}.` : meaning,
    settle_note && `“${settle_note}”`,
    decided_by && !write.allowance_id && `${state === "denied" ? "Denied" : "Approved"} by ${decided_by}.`,
    note && `“${note}”`,
  ];
  return (
    <Notice tone={toneOf(state)} title={title}>
      <Words>{sentences.filter(Boolean).join(" ")}</Words>
      {write.allowance_id && (
        <p>
          Approved by <a href={linkTo(`allowances/${write.allowance_id}`)}>an allowance</a> that {decided_by} gave.
        </p>
      )}
      <Failure error={takeBack.error} />
      {write.may_withdraw && (
        <button type="button" disabled={takeBack.isPending} onClick={() => takeBack.mutate()}>
          Take the approval back
        </button>
      )}
    </Notice>
  );
}
