import type { Context } from "../context.ts";
import type { Grant, Tool, ToolCall } from "../core/index.ts";
import { digestJson, ExactNumber, type Json, type JsonObject, mapLeaves, objectOf, textOf } from "../lib/json/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import type { Policy } from "../policy/policy.ts";
import type { Ruling } from "../policy/rules.ts";
import { inScope } from "../policy/scope.ts";
import { CONNECT, nameOf } from "../policy/web-addresses.ts";
import type { Objection } from "./moves.ts";
import type { Write, WriteRequest } from "./write.ts";

/** A call as the ledger keeps it. */
export function writeRequest(
  grant: Grant,
  tool: Tool,
  { args, meta, continuation }: ToolCall,
  ruling: Ruling,
): WriteRequest {
  const { rule } = ruling;
  // A model must never hold a secret, so in a lane a capability rule is an ordinary approval.
  const byHolder = rule?.release === "capability" && grant.agent === null;
  return {
    owner: grant.owner,
    agent: grant.agent,
    job: grant.job,
    tool: tool.name,
    server: tool.server,
    address: tool.address,
    pin: pinOf(tool),
    setup: tool.setup,
    call: { args, meta, continuation },
    rule: {
      index: rule?.index,
      when: rule?.when,
      reason: rule?.reason,
      approvers: rule?.approvers,
      allowances: rule?.allowances,
    },
    action: actionOf(tool, args, ruling),
    sender: byHolder ? "holder" : "gateway",
    needsApproval: ruling.verdict === "approve",
    mayRepeat: ruling.mayRepeat,
    honoursKey: tool.honoursKey ?? false,
    traceparent: grant.traceparent,
    ...(ruling.verdict === "approve" && forThePerson(tool, args, ruling)),
  };
}

const MAX_DESCRIPTION = 2000;

/** A server can have a tool of this name too. */
export const isAgentsConnection = ({ name, address }: Tool): boolean =>
  name === CONNECT && address.startsWith("agent:");

function forThePerson(tool: Tool, args: JsonObject, { hosts, targets, hasOwnRule }: Ruling) {
  const { definition } = tool;
  return {
    description: textOf(definition.description).slice(0, MAX_DESCRIPTION) || undefined,
    takes: Object.keys(objectOf(objectOf(definition.inputSchema).properties)),
    hosts: isAgentsConnection(tool) ? [nameOf({ host: textOf(args.host), port: Number(args.port) })] : hosts,
    targets,
    hasOwnRule,
    alwaysAsks: tool.alwaysAsks,
  };
}

/** The action that a call is, where a rule's `once_per` names one. */
function actionOf(tool: Tool, args: JsonObject, { oncePer }: Ruling): string | null {
  if (!oncePer) return null;
  const identifying = oncePer.toSorted().map((name) => [name, Object.hasOwn(args, name) ? (args[name] ?? null) : null]);
  return digestJson([tool.firstName ?? tool.name, mapLeaves(identifying, oneSpelling)]);
}

/** Servers read 42, 42.0 and "42" as one id, so they are one action. */
function oneSpelling(leaf: Json): Json {
  if (typeof leaf === "number") return String(leaf);
  if (!(leaf instanceof ExactNumber)) return leaf;
  return /^-?[1-9]\d*(\.0*)?$/.test(leaf.digits) ? leaf.digits.replace(/\.0*$/, "") : String(Number(leaf.digits));
}

const pins = new WeakMap<Tool, string>();

/** What an approval covers of the tool itself. */
function pinOf(tool: Tool): string {
  const pin = pins.get(tool) ?? digestJson([tool.address, tool.definition]);
  pins.set(tool, pin);
  return pin;
}

/** Why today's scope, pin or rules forbid a write that they let in when it was asked for. */
export function objectionTo(
  { settings, policy }: Pick<Context, "settings"> & { policy: Policy },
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
  // As if listed, so that only a rule can object: the person's yes stands for the rest.
  const onHosts = (write.targets ?? []).map((target) => policy.decideHost(write.owner, target, true));
  for (const { verdict, rule } of [ruling, ...onHosts]) {
    if (verdict === "deny") return changed("denied", "rule", "A rule has come to deny it");
    const isTheirs = write.decidedBy !== null && admits(rule?.approvers ?? ["*"], write.decidedBy);
    if (verdict === "approve" && !(isTheirs && (write.allowanceId === null || !rule || rule.allowances)))
      return changed("approval_rejected", "approvers_changed", "The rule on who must approve it has changed");
  }
  if (ruling.oncePer && write.sends === 0 && actionOf(tool, write.call.args, ruling) !== write.action)
    return changed("approval_rejected", "once_per_changed", "The rule on what happens only once has changed");
  return undefined;
}
