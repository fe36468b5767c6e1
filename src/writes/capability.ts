import { hash, randomBytes } from "node:crypto";
import type { Tx } from "../audit/run-changes.ts";
import type { Settings } from "../config/settings.ts";
import { Refusal } from "../core/index.ts";
import { findWrite } from "./rows.ts";
import { fingerprintOf, takesRetry, type Write, type WriteRequest } from "./write.ts";

/** The argument that a capability travels in. It is never stored or sent on. */
export const CAPABILITY_ARGUMENT = "approval_capability";

export const mintCapability = () => `cap_${randomBytes(32).toString("base64url")}`;
export const hashCapability = (capability: string) => hash("sha256", capability);

/** The write that a capability was minted for, if this is that very call. Otherwise it throws a refusal. */
export async function redeem(
  tx: Tx,
  capability: string,
  request: WriteRequest,
  settings: Settings,
  now: number,
): Promise<Write> {
  const rejected = (reason: string, words: string) =>
    new Refusal("approval_rejected", reason, `${words} Nothing was changed.`);
  const write = await findWrite(tx.db, "capability_hash", hashCapability(capability));
  if (!write)
    throw rejected(
      "unknown_approval_capability",
      "No approval has this capability. Call without one to ask for approval.",
    );
  if (fingerprintOf(write) !== fingerprintOf(request)) {
    throw rejected(
      "approval_bound_to_another_call",
      "This capability is bound to another call: the caller, the tool and every argument must be as approved.",
    );
  }
  if (write.state === "failed" && write.reason === "approval_expired") {
    throw rejected("approval_expired", "The approval ran out after an attempt that failed.");
  }
  if (
    (write.state === "done" || write.state === "failed") &&
    !takesRetry(write, now, settings.limits.retry_seconds * 1000)
  ) {
    throw rejected("approval_already_applied", "This capability has been used.");
  }
  return write;
}
