import type { StatusView } from "../../src/http/admin/routes/status.ts";
import { escapeLine } from "../../src/lib/text/escape.ts";
import { api } from "./api.ts";
import { useMay } from "./session.ts";
import { Ask } from "./ui/ask.tsx";
import { Icon } from "./ui/icon.tsx";
import { When } from "./ui/text.tsx";

/** What an operator must know on every page. */
export function Banners({ status, trouble }: { status: StatusView | undefined; trouble: Error | null }) {
  const mayUnfreeze = useMay("admin");
  return (
    <section className="banners" aria-label="State of the gateway" aria-live="polite">
      {trouble && (
        <div data-tone="wait">
          <p>
            <strong>What you see may be out of date.</strong> {trouble.message}
          </p>
        </div>
      )}
      {status?.log_error && (
        <div data-tone="bad">
          <p>
            <strong>Every call is being refused.</strong> {status.log_error}
          </p>
        </div>
      )}
      {status?.frozen && (
        <div data-tone="busy">
          <Icon name="freeze" />
          <p className="excerpt">
            <strong>Writes are frozen</strong> by {status.frozen.by}, <When time={status.frozen.since} />.{" "}
            {escapeLine(status.frozen.note ?? "")}
          </p>
          {mayUnfreeze && (
            <Ask
              label="Unfreeze"
              title="Let writes go on?"
              confirm="Unfreeze writes"
              act={() => api("POST", "/unfreeze")}
            >
              <p>Writes that are approved, and have not lapsed, are sent at once.</p>
            </Ask>
          )}
        </div>
      )}
    </section>
  );
}

export function Freeze() {
  const label = (
    <>
      <Icon name="freeze" />
      Freeze
    </>
  );
  return (
    <Ask
      label={label}
      className="quiet"
      title="Freeze all writes?"
      confirm="Freeze writes"
      act={(filled) => api("POST", "/freeze", filled)}
    >
      <p>No write is sent, and jobs on an agent without lanes stop. Reads go on. Only an admin can unfreeze.</p>
      <label>
        Reason (optional)
        <input name="note" maxLength={4000} />
      </label>
    </Ask>
  );
}
