import type { Ground } from "../audit/ground.ts";
import { admits } from "../contracts/names.ts";
import type { Tool } from "../contracts/tool-source.ts";
import type { Policy } from "../policy/policy.ts";
import { inScope } from "../policy/scope.ts";
import type { Objection } from "../writes/moves.ts";
import type { Write } from "../writes/write.ts";
import { pinOf } from "./catalog.ts";
import { actionOf } from "./write-request.ts";

/** Why today's scope, pin or rules forbid a write that they let in when it was asked for. */
export function objectionTo(
  { settings, policy }: Pick<Ground, "settings"> & { policy: Policy },
  write: Write,
  tool: Tool | undefined,
): Objection | undefined {
  const changed = (status: Objection["status"], reason: string, what: string) => ({
    status,
    reason,
    nextStep: `${what} since this call was asked for, so it was not sent.`,
  });
  if (!tool || !inScope(settings.current, write, tool))
    return changed("denied", "unknown_tool", "The tool has been taken away");
  if (pinOf(tool) !== write.pin)
    return changed("approval_rejected", "tool_changed", "The tool's definition or its server's address has changed");
  if (write.setup !== undefined && write.setup !== tool.setup)
    return changed("approval_rejected", "tool_changed", "Its server's headers, environment or folder have changed");
  // A resend is safe only while the key still reaches the server.
  if (write.sends > 0 && !tool.honoursKey)
    return changed("approval_rejected", "tool_changed", "The server's idempotency setting has changed");
  const ruling = policy.decide(write.owner, tool, write.call.args);
  const { verdict, rule } = ruling;
  if (verdict === "deny") return changed("denied", "rule", "A rule has come to deny it");
  if (verdict === "approve" && !(write.decidedBy !== null && admits(rule?.approvers ?? ["*"], write.decidedBy))) {
    return changed("approval_rejected", "approvers_changed", "The rule on who must approve it has changed");
  }
  if (ruling.oncePer && write.sends === 0 && actionOf(tool, write.call.args, ruling) !== write.action)
    return changed("approval_rejected", "once_per_changed", "The rule on what happens only once has changed");
  return undefined;
}
