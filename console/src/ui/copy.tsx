import { useState } from "react";

/** A page that is served without TLS has no clipboard, and so no button. */
export function Copy({ text }: { text: string }) {
  const [last, setLast] = useState<{ text: string; label: string }>();
  if (!isSecureContext) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setLast({ text, label: "Copied" }),
      () => setLast({ text, label: "The browser refused to copy" }),
    );
  return (
    <button type="button" aria-live="polite" onClick={copy} onBlur={() => setLast(undefined)}>
      {last?.text === text ? last.label : "Copy"}
    </button>
  );
}
