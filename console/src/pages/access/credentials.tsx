import { useState } from "react";
import type { CredentialView } from "../../../../src/http/admin/routes/tokens.ts";
import { api, useApi } from "../../api.ts";
import { linkTo } from "../../route.ts";
import { useMay } from "../../session.ts";
import { Ask, type Filled } from "../../ui/ask.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Section } from "../../ui/page.tsx";
import { Secret } from "../../ui/secret.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { When, Words } from "../../ui/text.tsx";

const KINDS = { settings: "In the settings", token: "Issued token", oauth: "OAuth grant" };

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** What tells apart two credentials of one name. The id is the one in the log and in `tokens list`. */
function Origin({ credential: { id, kind, created_at, created_by } }: { credential: CredentialView }) {
  return (
    <p className="soft small">
      <code>{id}</code>
      {created_at && ` · ${kind === "oauth" ? "allowed" : "issued"} ${MOMENT.format(new Date(created_at))}`}
      {created_by && ` by ${created_by}`}
    </p>
  );
}

function Refusals({ credential: { caller, kind, state, last_refused_at } }: { credential: CredentialView }) {
  // A client in good standing is refused each time that its access token runs out, which is no news.
  if (!last_refused_at || (kind === "oauth" && state === "active")) return null;
  return (
    <a className="small" href={linkTo("audit", { event: "sign_in.failed", caller: caller ?? undefined })}>
      Tried and refused <When time={last_refused_at} />
    </a>
  );
}

function Holder({ credential }: { credential: CredentialView }) {
  const { caller, operator, name } = credential;
  return (
    <>
      <strong>{caller ?? operator}</strong>{" "}
      <span className="soft">
        <Words>{[caller === null ? "operator" : "caller", name].filter(Boolean).join(" · ")}</Words>
      </span>
      <Origin credential={credential} />
      <Refusals credential={credential} />
    </>
  );
}

const COLUMNS: Column<CredentialView>[] = [
  { title: "Holder", kind: "lead", cell: (credential) => <Holder credential={credential} /> },
  { title: "State", kind: "short", cell: ({ state }) => <Badge state={state} /> },
  { title: "Kind", kind: "short", cell: ({ kind }) => KINDS[kind] },
  {
    title: "Last used",
    kind: "short",
    labelled: true,
    cell: ({ last_used_at }) => (last_used_at ? <When time={last_used_at} /> : "never"),
  },
  {
    title: "Expires",
    kind: "short",
    labelled: true,
    cell: ({ state, expires_at }) => state !== "revoked" && expires_at && <When time={expires_at} />,
  },
];

const REVOKE: Column<CredentialView> = {
  title: "Action",
  kind: "number",
  cell: (credential) => <Revoke credential={credential} />,
};

function Revoke({ credential }: { credential: CredentialView }) {
  const { id, kind, state, caller, operator, name } = credential;
  if (kind === "settings" || state === "revoked" || state === "expired") return null;
  return (
    <Ask
      label="Revoke"
      className="danger"
      title="Revoke this credential?"
      confirm="Revoke it"
      act={() => api("DELETE", `/tokens/${encodeURIComponent(id)}`)}
    >
      <p>
        <Words>{`${name ?? "Whoever holds it"} can no longer act as ${caller ?? operator}.`}</Words> This cannot be
        undone.
      </p>
      <Origin credential={credential} />
    </Ask>
  );
}

export function Credentials({ callers }: { callers: readonly string[] }) {
  const credentials = useApi<CredentialView[]>("/tokens", { every: 5000 });
  const isAdmin = useMay("admin");
  const [issued, setIssued] = useState<CredentialView & { token: string }>();
  const issue = async ({ days, ...fields }: Filled, request_id: string) =>
    setIssued(await api("POST", "/tokens", { ...fields, request_id, days: days && Number(days) }));

  const issuer = isAdmin && callers.length > 0 && (
    <Ask label="Issue a token" title="Issue a token" confirm="Issue" act={issue}>
      <label>
        Caller
        <select name="caller">
          {callers.map((caller) => (
            <option key={caller}>{caller}</option>
          ))}
        </select>
      </label>
      <div className="fields">
        <label>
          Device
          <input name="name" maxLength={100} placeholder="Work laptop" />
        </label>
        <label>
          Days it lasts
          <input name="days" type="number" min="1" placeholder="Until revoked" />
        </label>
      </div>
    </Ask>
  );
  return (
    <Section title="Credentials" aside={issuer}>
      {issued && <Secret key={issued.id} title={`The new token for ${issued.caller}`} secret={issued.token} />}
      <Loaded query={credentials}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="There are no credentials">
              Tokens and OAuth grants are listed here, with their last use.
            </Empty>
          ) : (
            <Table columns={isAdmin ? [...COLUMNS, REVOKE] : COLUMNS} rows={all} keyOf={({ id }) => id} />
          )
        }
      </Loaded>
      <p className="soft small">A token in the settings is revoked by changing it there.</p>
    </Section>
  );
}
