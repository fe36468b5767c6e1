import type { ReactNode } from "react";
import { isOutcomeUnknown } from "../api.ts";
import type { Tone } from "./badge.tsx";
import { Message } from "./text.tsx";

export function Notice({ tone, title, children }: { tone: Tone; title: string; children?: ReactNode }) {
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** Why an action failed, if it did, or that nobody can tell. */
export function Failure({ error }: { error: Error | null }) {
  if (!error) return null;
  const isUnknown = isOutcomeUnknown(error);
  return (
    <Notice tone="bad" title={isUnknown ? "It is not known whether that worked" : "That did not work"}>
      <Message>{error.message}</Message>
      {isUnknown && <p>It may have been done, or may be done when the gateway is back. Check once it answers.</p>}
    </Notice>
  );
}

export function Empty({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

interface Reading<Data> {
  readonly data: Data | undefined;
  readonly error: Error | null;
  refetch(): unknown;
}

/** Shows what was read, or that it is on its way, or why it is not. Older data stays while the shell warns of it. */
export function Loaded<Data>({ query, children }: { query: Reading<Data>; children: (data: Data) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <p className="loading">Loading…</p>;
  return (
    <Notice tone="bad" title="This could not be loaded">
      <Message>{query.error.message}</Message>
      <button type="button" onClick={() => query.refetch()}>
        Try again
      </button>
    </Notice>
  );
}
