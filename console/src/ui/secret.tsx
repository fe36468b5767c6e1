import { Copy } from "./copy.tsx";
import { Notice } from "./states.tsx";

/** A secret that the gateway keeps only a hash of. */
export function Secret({ title, secret }: { title: string; secret: string }) {
  return (
    <Notice tone="wait" title={title}>
      <p>It is shown this once. Copy it before you leave the page.</p>
      <code className="secret">{secret}</code>
      <Copy text={secret} />
    </Notice>
  );
}
