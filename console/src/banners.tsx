import { useQueryClient } from "@tanstack/react-query";
import type { StatusView } from "../../src/http/admin/routes/status.ts";
import { escapeLine } from "../../src/lib/text/escape.ts";
import { api, oldestStale } from "./api.ts";
import { useMay } from "./session.ts";
import { Ask } from "./ui/ask.tsx";
import { Clipped } from "./ui/clipped.tsx";
import { Icon } from "./ui/icon.tsx";
import { useNow, When } from "./ui/text.tsx";
import { Unfreeze } from "./unfreeze.tsx";

/** What an operator must know on every page. */
export function Banners({ status, trouble }: { status: StatusView | undefined; trouble: Error | null }) {
  const mayUnfreeze = useMay("admin");
  return (
    <section className="banners" aria-label="State of the gateway" aria-live="polite">
      <OutOfDate trouble={trouble} />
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
          <p>
            <strong>Writes are frozen</strong> by {status.frozen.by}, <When time={status.frozen.since} />.{" "}
            <Clipped text={status.frozen.note ?? ""} maxChars={100}>
              {(shown) => `${escapeLine(shown)} `}
            </Clipped>
          </p>
          {mayUnfreeze && <Unfreeze />}
        </div>
      )}
    </section>
  );
}

/** Any one thing on the page can fail to be read again, while the status still comes. */
function OutOfDate({ trouble }: { trouble: Error | null }) {
  useNow(1000);
  const stale = oldestStale(useQueryClient());
  const error = trouble ?? stale?.error;
  if (!error) return null;
  return (
    <div data-tone="wait">
      <p>
        <strong>What you see may be out of date.</strong>{" "}
        {stale && `It was read at ${new Date(stale.dataUpdatedAt).toLocaleTimeString()}. `}
        {error.message}
      </p>
    </div>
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
