import type { Entry as LogEntry } from "../../../../src/audit/entry.ts";
import type { EntryProof } from "../../../../src/audit/receipt.ts";
import type { EntryView } from "../../../../src/http/admin/routes/audit.ts";
import { type Json, stringifyJson } from "../../../../src/lib/json/value.ts";
import { useApi } from "../../api.ts";
import { count } from "../../format.ts";
import { linkTo, useRoute } from "../../route.ts";
import { Download } from "../../ui/download.tsx";
import { Facts, Page, Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Name } from "../../ui/text.tsx";
import { Value } from "../../ui/value.tsx";
import { Verify } from "./verify.tsx";

const LINKS: Readonly<Record<string, string>> = { job_id: "jobs", approval_id: "inbox" };

const ABSENT = {
  none: "This entry has no content.",
  expired: "The content has expired. Its hash stays in the log, which still verifies.",
};

export function Entry({ id }: { id: string }) {
  const proof = useApi<EntryProof>(`/audit/entries/${id}/proof`, { every: false });
  const entry = proof.data?.entry;
  const { query } = useRoute();
  return (
    <Page title={`Entry ${id}`} lede={entry && new Date(entry.time).toLocaleString()} narrow>
      <a className="back back-to-entries" href={linkTo("audit", query)}>
        ‹ Audit
      </a>
      <Loaded query={proof}>
        {({ entry, proof: hashes, checkpoint }) => (
          <>
            <div className="card">
              <Facts facts={factsOf(entry)} />
            </div>
            <Section title="Content">
              <div className="card">
                <EntryContent seq={entry.seq} />
              </div>
            </Section>
            <Section title="Proof">
              <div className="card stack">
                <p>
                  With {count(hashes.length, "hash", "hashes")}, anyone can check that the signed log holds this entry.
                </p>
                <details>
                  <summary>The hashes and the checkpoint</summary>
                  <pre className="command">{`${hashes.join("\n")}\n\n${checkpoint}`}</pre>
                </details>
                <div className="inline">
                  <Download href={`/api/audit/entries/${id}/proof`} name="proof.json">
                    Proof
                  </Download>
                  {entry.content_hash && (
                    <Download href={`/api/audit/entries/${id}/proof?content=true`} name="proof.json">
                      With its content
                    </Download>
                  )}
                </div>
                <Verify file="proof.json" />
              </div>
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function factsOf({ seq: _seq, event, ...fields }: LogEntry) {
  return Object.fromEntries(Object.entries({ event, ...fields }).map(([name, value]) => [name, factOf(name, value)]));
}

function factOf(name: string, value: Json | undefined) {
  const text = <Name>{typeof value === "string" ? value : stringifyJson(value)}</Name>;
  return LINKS[name] ? <a href={linkTo(`${LINKS[name]}/${value}`)}>{text}</a> : text;
}

export function EntryContent({ seq }: { seq: number }) {
  return (
    <Loaded query={useApi<EntryView>(`/audit/entries/${seq}`, { every: false })}>
      {({ state, content }) =>
        state === "kept" ? <Value value={content as Json} /> : <p className="soft small">{ABSENT[state]}</p>
      }
    </Loaded>
  );
}
