import { escapeInvisible } from "../../../src/lib/text/escape.ts";

export function Diff({ text }: { text: string }) {
  return (
    <pre className="diff">
      {[...text.split("\n").entries()].map(([number, line]) => (
        <span key={number} className="words" data-tone={{ "+": "good", "-": "bad" }[line.charAt(0)]}>
          {escapeInvisible(line)}
        </span>
      ))}
    </pre>
  );
}
