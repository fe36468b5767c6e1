import { useState } from "react";
import { Notice } from "./states.tsx";

/** A secret that the gateway keeps only a hash of. */
export function Secret({ title, secret }: { title: string; secret: string }) {
  const [isCopied, setCopied] = useState(false);
  return (
    <Notice tone="wait" title={title}>
      <p>It is shown this once. Copy it before you leave the page.</p>
      <code className="secret">{secret}</code>
      {isSecureContext && (
        <button type="button" onClick={() => navigator.clipboard.writeText(secret).then(() => setCopied(true))}>
          {isCopied ? "Copied" : "Copy"}
        </button>
      )}
    </Notice>
  );
}
