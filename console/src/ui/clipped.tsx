import { type ReactNode, useState } from "react";

interface ClippedProps {
  readonly text: string;
  readonly maxChars?: number;
  readonly maxLines?: number;
  children(shown: string): ReactNode;
}

/** The start of a long text, and the rest on request. Not for what somebody is to approve. */
export function Clipped({ text, maxChars = 1200, maxLines = 16, children }: ClippedProps) {
  const [isWhole, setWhole] = useState(false);
  const start = text.slice(0, maxChars).split("\n", maxLines).join("\n");
  return (
    <>
      {children(isWhole ? text : start)}
      {start !== text && <More isWhole={isWhole} onChange={setWhole} label="Show the rest" />}
    </>
  );
}

export function More({ label, isWhole, onChange }: { label: string; isWhole: boolean; onChange(to: boolean): void }) {
  return (
    <button type="button" className="more" aria-expanded={isWhole} onClick={() => onChange(!isWhole)}>
      {isWhole ? "Show less" : label}
    </button>
  );
}
