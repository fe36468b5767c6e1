import { useState } from "react";
import type { Entry } from "../../../../src/audit/entry.ts";
import type { EntryView } from "../../../../src/http/admin/routes/audit.ts";
import type { JobView } from "../../../../src/http/admin/routes/jobs/views.ts";
import { escapeLine } from "../../../../src/lib/text/escape.ts";
import { pictureTypeOf } from "../../../../src/lib/text/file-name.ts";
import { useApi, withQuery } from "../../api.ts";
import { count, size } from "../../format.ts";
import { More } from "../../ui/clipped.tsx";
import { Icon } from "../../ui/icon.tsx";
import { Section } from "../../ui/page.tsx";
import type { Paged } from "../../ui/pager.tsx";
import { Name, Names, Words } from "../../ui/text.tsx";

const MAX_LISTED = 12;
const MAX_PICTURES = 6;
const MAX_PICTURE_BYTES = 10e6;

const byName = new Intl.Collator("en", { numeric: true });

type JobFile = NonNullable<JobView["files"]>[number];

export function Files({ job: { id, files: made, files_left_out } }: { job: JobView }) {
  const [isWhole, setWhole] = useState(false);
  const files = made?.toSorted((one, other) => byName.compare(one.name, other.name)) ?? [];
  if (files.length + files_left_out.length === 0) return null;
  const pictures = files
    .filter(({ name, bytes }) => pictureTypeOf(name) && bytes <= MAX_PICTURE_BYTES)
    .slice(0, MAX_PICTURES);
  const inOrder = [...new Set([...pictures, ...files])];
  return (
    <Section title="Files">
      <div className="card files">
        <ul>
          {(isWhole ? inOrder : inOrder.slice(0, MAX_LISTED)).map((file) => (
            <FileRow key={file.name} jobId={id} file={file} isShown={pictures.includes(file)} />
          ))}
        </ul>
        {files.length > MAX_LISTED && (
          <More isWhole={isWhole} onChange={setWhole} label={`Show all ${count(files.length, "file")}`} />
        )}
        {files_left_out.map(({ name, why }) => (
          <p key={name} className="soft small">
            <Name>{name}</Name> was not kept, since <Words>{why}</Words>.
          </p>
        ))}
      </div>
    </Section>
  );
}

function FileRow({ jobId, file: { name, bytes }, isShown }: { jobId: string; file: JobFile; isShown: boolean }) {
  const [isBroken, setBroken] = useState(false);
  const address = `/api/jobs/${jobId}/files/${encodeURIComponent(name)}`;
  return (
    <li>
      {/* Only ever an <img>, in which an SVG runs no script and loads nothing. A `blob:` address would have our origin. */}
      {isShown && !isBroken && <img src={address} alt={escapeLine(name)} onError={() => setBroken(true)} />}
      <a href={address} download>
        <Icon name="download" />
        <Name>{name}</Name>
        <span className="soft small">{size(bytes)}</span>
      </a>
      {isBroken && <p className="soft small">It cannot be shown: it is no longer kept, or it is not a picture.</p>}
    </li>
  );
}

/** The files that a job started with. Only their names are kept, in its first entry. */
export function GivenFiles({ jobId }: { jobId: string }) {
  const path = withQuery("/audit/entries", { job_id: jobId, event: "job.accepted" });
  const [accepted] = useApi<Paged<Entry>>(path, { every: false }).data?.items ?? [];
  return accepted && <NamedIn seq={accepted.seq} />;
}

function NamedIn({ seq }: { seq: number }) {
  const { data } = useApi<EntryView & { content: { files?: JobFile[] } | null }>(`/audit/entries/${seq}`, {
    every: false,
  });
  const names = data?.content?.files?.map(({ name }) => name) ?? [];
  if (names.length === 0) return null;
  return (
    <div className="inline">
      <span className="soft small">Given</span>
      <Names names={names.slice(0, MAX_LISTED)} />
      {names.length > MAX_LISTED && <span className="soft small">and {names.length - MAX_LISTED} more</span>}
    </div>
  );
}
