import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { type Json, stringifyJson } from "../../../../src/lib/json/value.ts";
import { editsIn } from "../../../../src/lib/text/edits.ts";
import { escapeLine } from "../../../../src/lib/text/escape.ts";
import { originInWords } from "../../../../src/writes/in-words.ts";
import { Diff } from "../../ui/diff.tsx";
import { Facts } from "../../ui/page.tsx";
import { Name, Words } from "../../ui/text.tsx";
import { Value } from "../../ui/value.tsx";

const TONES = { task: "good", result: "bad", model: "wait", unknown: "wait" };
/** A call that is longer than this has scrolled its first arguments out of a phone's sight. */
const SHORT_CALL = 300;
const SHORT_VALUE = 120;
const MAIN_ARGUMENTS = 4;

/** The whole call, with what the tool says of itself and where its values came from. */
export function Call({ write }: { write: ApprovalView }) {
  const extras = { "Also sent, as _meta": write.meta, "Answers to the server's questions": write.continuation };
  const edits = editsIn(write.arguments as Json);
  return (
    <div className="card stack call">
      {write.description && (
        <p className="soft small">
          The tool says of itself: <Words>{write.description}</Words>
        </p>
      )}
      {write.facts && <InWords facts={write.facts} />}
      <Value value={write.arguments as Json} />
      {edits.length > 0 && (
        <div className="stack">
          <h3 className="small">What the edit changes</h3>
          {[...edits.entries()].map(([place, edit]) => (
            <Diff key={place} text={edit} />
          ))}
        </div>
      )}
      {Object.entries(extras).map(
        ([title, value]) =>
          value && (
            <div key={title} className="stack">
              <h3 className="small">{title}</h3>
              <Value value={value as Json} />
            </div>
          ),
      )}
      {write.origins.length > 0 && (
        <div className="stack">
          <h3 className="small">Where its values came from</h3>
          <ul className="origins small">
            {write.origins.map((origin) => (
              <li key={origin.value} data-tone={TONES[origin.source]}>
                <Name>{origin.value}</Name> <Words>{originInWords(origin)}</Words>
              </li>
            ))}
          </ul>
        </div>
      )}
    </div>
  );
}

function InWords({ facts }: { facts: NonNullable<ApprovalView["facts"]> }) {
  const lines = Object.entries(facts).map(([label, fact]) => [label, <Words key={label}>{escapeLine(fact)}</Words>]);
  return (
    <div className="stack">
      <h3 className="small">What it would do</h3>
      <Facts facts={Object.fromEntries(lines)} />
      <h3 className="small">Its arguments</h3>
    </div>
  );
}

/** A long call's short arguments once more, with those first that say where it lands. */
export function MainArguments({ write }: { write: ApprovalView }) {
  const sizeOf = (value: unknown) => stringifyJson(value as Json).length;
  const isTraced = (name: string) => Number(write.origins.some(({ argument }) => argument === name));
  const main = Object.entries(write.arguments)
    .filter(([, value]) => sizeOf(value) <= SHORT_VALUE)
    .sort(([one], [other]) => isTraced(other) - isTraced(one))
    .slice(0, MAIN_ARGUMENTS);
  if (sizeOf(write.arguments) <= SHORT_CALL || main.length === 0) return null;
  return (
    <div className="stack">
      <p className="soft small">
        In short, <Name>{write.tool}</Name> with, among others:
      </p>
      <Value value={Object.fromEntries(main) as Json} />
    </div>
  );
}
