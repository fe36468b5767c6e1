import { type ReactNode, useEffect, useRef, useState } from "react";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { api, useAction, useApi } from "../../api.ts";
import { count } from "../../format.ts";
import { Section } from "../../ui/page.tsx";
import { Failure, Loaded } from "../../ui/states.tsx";
import { Call } from "./call.tsx";
import { Decision } from "./decision.tsx";
import { openNext } from "./next.tsx";
import { Why } from "./why.tsx";

/** The requests that a model made in one turn. `waiting` are those of them that are still undecided. */
export function Turn({ waiting }: { waiting: readonly ApprovalView[] }) {
  // One that is decided keeps its place, so that no button moves under a finger.
  const [members] = useState(waiting);
  const [seen, setSeen] = useState<readonly string[]>([]);
  const open = members.filter(({ id, may_decide }) => may_decide && waiting.some((write) => write.id === id));
  const unseen = open.filter(({ id }) => !seen.includes(id));
  const decideAll = useAction(async (verb: "approve" | "deny") => {
    for (const { id } of open) await api("POST", `/approvals/${id}/${verb}`);
    await openNext(open.at(-1)?.id ?? "");
  });
  const afterOne = (id: string, wasLast: boolean) => wasLast && openNext(id);

  return (
    <>
      {members.map(({ id, tool }, place) => (
        <Section key={id} title={`${place + 1} of ${members.length}: ${tool}`}>
          <Member
            id={id}
            offers={open.find((other) => other.tool === tool)?.id === id}
            onSeen={() => setSeen((ids) => [...ids, id])}
            onDecided={(covered) => afterOne(id, open.length - covered <= 1)}
          />
        </Section>
      ))}
      <Failure error={decideAll.error} />
      {open.length > 1 && (
        <div className="decision together">
          <button
            type="button"
            className="danger"
            disabled={decideAll.isPending}
            onClick={() => decideAll.mutate("deny")}
          >
            Deny all {open.length}
          </button>
          <button
            type="button"
            className="primary"
            disabled={decideAll.isPending || unseen.length > 0}
            onClick={() => decideAll.mutate("approve")}
          >
            Approve all {open.length}
          </button>
          <p className="soft small">
            {unseen.length > 0
              ? `${count(unseen.length, "request has", "requests have")} not been on your screen yet. Scroll through each to its end.`
              : "Approving sends exactly these calls, each once."}
          </p>
        </div>
      )}
    </>
  );
}

interface MemberProps {
  readonly id: string;
  /** Only the first that waits of each tool offers an allowance, or the page would be mostly offers. */
  readonly offers: boolean;
  onSeen(): void;
  onDecided(covered: number): unknown;
}

function Member({ id, offers, onSeen, onDecided }: MemberProps) {
  return (
    <Loaded query={useApi<ApprovalView>(`/approvals/${id}`)}>
      {(write) => (
        <>
          <Why write={write} />
          <Call write={write} />
          <Seen onSeen={onSeen}>
            <Decision write={offers ? write : { ...write, allowance_offer: null }} onDecided={onDecided} />
          </Seen>
        </>
      )}
    </Loaded>
  );
}

function Seen({ onSeen, children }: { onSeen(): void; children: ReactNode }) {
  const box = useRef<HTMLDivElement>(null);
  const tell = useRef(onSeen);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      tell.current();
    });
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={box} className="stack">
      {children}
    </div>
  );
}
