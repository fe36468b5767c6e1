import { useState } from "react";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { SPAN_IN_WORDS } from "../../../../src/writes/in-words.ts";
import { Name } from "../../ui/text.tsx";
import { Holds } from "../allowances/allowances.tsx";

type Offer = NonNullable<ApprovalView["allowance_offer"]>;
export type Wish = { readonly for: Offer["spans"][number]; readonly free: readonly string[] };

interface AllowProps {
  readonly tool: string;
  readonly offer: Offer;
  readonly disabled: boolean;
  onAllow(wish: Wish): void;
}

/** Approves a request and later ones like it. What that covers stands above the buttons. */
export function Allow({ tool, offer, disabled, onAllow }: AllowProps) {
  const [free, setFree] = useState(offer.free);
  const toggle = (name: string) => setFree(free.includes(name) ? free.filter((one) => one !== name) : [...free, name]);
  return (
    <div className="card stack allow">
      <h3 className="small">Approve this, and later calls where</h3>
      <Holds tool={tool} holds={{ ...offer, free }} />
      {!offer.hosts && offer.takes.length > 0 && (
        <details>
          <summary>Choose which arguments may be anything</summary>
          {offer.takes.map((name) => (
            <label key={name}>
              <input type="checkbox" checked={free.includes(name)} onChange={() => toggle(name)} />
              <Name>{name}</Name>
            </label>
          ))}
        </details>
      )}
      <div className="inline">
        {offer.spans.map((span) => (
          <button key={span} type="button" disabled={disabled} onClick={() => onAllow({ for: span, free })}>
            Allow {SPAN_IN_WORDS[span]}
          </button>
        ))}
      </div>
    </div>
  );
}
