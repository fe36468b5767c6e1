import { type Query, withQuery } from "../../api.ts";
import { Download } from "../../ui/download.tsx";
import { Verify } from "./verify.tsx";

const FILE = "propylon-excerpt.jsonl";

export function Excerpt({ filters }: { filters: Query }) {
  return (
    <div className="card stack small">
      <p>
        To have someone else check the entries that match, give them an excerpt. It proves that each is in the log, but
        not that none was left out. For that, clear the filters and give them the whole log.
      </p>
      <Download href={withQuery("/api/audit/excerpt", filters)} name={FILE}>
        Excerpt
      </Download>
      <Verify file={FILE} />
    </div>
  );
}
