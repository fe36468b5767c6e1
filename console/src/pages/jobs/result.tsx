import { useState } from "react";
import { Copy } from "../../ui/copy.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Choice, Section } from "../../ui/page.tsx";
import { Words } from "../../ui/text.tsx";

const FORMS = { Formatted: true, "As written": false };

/** Formatting leaves some of a text out, such as a link's title, so it can also be read as it was written. */
export function Result({ title, text }: { title: string; text: string }) {
  const [isFormatted, setFormatted] = useState(true);
  const actions = (
    <div className="inline">
      <Choice label="Show it" options={FORMS} chosen={isFormatted} onChoose={setFormatted} />
      <Copy text={text} />
    </div>
  );
  return (
    <Section title={title} aside={actions}>
      <div className="card">{isFormatted ? <Markdown text={text} /> : <Words>{text}</Words>}</div>
    </Section>
  );
}
