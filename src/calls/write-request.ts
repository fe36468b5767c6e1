import type { Grant } from "../contracts/grant.ts";
import type { Tool, ToolCall } from "../contracts/tool-source.ts";
import { digestJson } from "../json/digest.ts";
import { ExactNumber, type Json, type JsonObject, mapLeaves } from "../json/value.ts";
import type { Ruling } from "../policy/rules.ts";
import type { WriteRequest } from "../writes/write.ts";
import { pinOf } from "./catalog.ts";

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
    rule: { index: rule?.index, when: rule?.when, reason: rule?.reason, approvers: rule?.approvers },
    action: actionOf(tool, args, ruling),
    sender: byHolder ? "holder" : "gateway",
    needsApproval: ruling.verdict === "approve",
    honoursKey: tool.honoursKey ?? false,
    traceparent: grant.traceparent,
  };
}

/** The action that a call is, where a rule's `once_per` names one. */
export function actionOf(tool: Tool, args: JsonObject, { oncePer }: Ruling): string | null {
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
