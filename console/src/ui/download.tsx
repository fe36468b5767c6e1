import type { ReactNode } from "react";
import { Icon } from "./icon.tsx";

export function Download({ href, name, children }: { href: string; name: string; children: ReactNode }) {
  return (
    <a className="button" href={href} download={name}>
      <Icon name="download" />
      {children}
    </a>
  );
}
