import { z } from "zod";
import type { Operator } from "../../../../core/index.ts";
import { type JsonObject, mapText, stringifyJson } from "../../../../lib/json/index.ts";
import { rfc3339 } from "../../../../lib/text/time.ts";
import { mayDecide } from "../../../../writes/approvals.ts";
import { WARNING_CODES, type Warning } from "../../../../writes/warnings.ts";
import { needsSettling, WRITE_STATES, type Write } from "../../../../writes/write.ts";
import { object, time } from "../../route.ts";

const BRIEF_ARGUMENTS = 10;
const BRIEF_LENGTH = 200;

export const approvalView = z.object({
  id: z.string(),
  state: z.enum(WRITE_STATES),
  reason: z.string().nullable().describe("A fixed code for why it is in this state."),
  caller: z.string(),
  actor: z.string().nullable(),
  agent: z.string().nullable().describe("The agent that asked, if the caller did not ask by itself."),
  job_id: z.string().nullable(),
  tool: z.string(),
  address: z.string().describe("Where the call goes."),
  arguments: object,
  meta: object.nullable().describe("The `_meta` that is sent with it."),
  continuation: object.nullable().describe("Answers to the server's questions, in a later round of a call."),
  rule: z
    .object({
      index: z.int(),
      when: z.string().nullable(),
      reason: z.string().nullable(),
      approvers: z.array(z.string()).nullable(),
    })
    .nullable()
    .describe("Null when no rule matched."),
  release: z.enum(["gateway", "capability", "agent"]).describe("Who sends it once it is approved."),
  needs_approval: z.boolean(),
  needs_settling: z.boolean(),
  may_decide: z.boolean().describe("Whether the operator who asks may approve or deny it."),
  created_at: time,
  deadline: time.describe("For a decision while it is pending; for use once it is approved."),
  decided_by: z.string().nullable(),
  decided_at: time.nullable(),
  settled_by: z.string().nullable(),
  note: z.string().nullable().describe("The words of the operator who decided it."),
  settle_note: z.string().nullable().describe("The words of the operator who settled it."),
  warnings: z
    .array(z.object({ code: z.enum(WARNING_CODES), text: z.string() }))
    .describe("While it is pending: what an approver must know, and cannot see in the arguments."),
  sends: z.int().describe("Attempts that may have reached the server."),
  result: object.nullable().describe("The server's last answer."),
});

export type ApprovalView = z.output<typeof approvalView>;

export function viewOf(
  write: Write,
  operator: Operator,
  redact: (text: string) => string,
  warnings: Warning[],
): ApprovalView {
  const { index, when = null, reason = null, approvers } = write.rule;
  const { answer, call } = write;
  // Or an auditor could read an admin's token in a write.
  const shown = (part: JsonObject) => mapText(part, redact);
  return {
    id: write.id,
    state: write.state,
    reason: write.reason,
    caller: write.owner.caller,
    actor: write.owner.actor || null,
    agent: write.agent,
    job_id: write.job?.id ?? null,
    tool: write.tool,
    address: write.address,
    arguments: shown(call.args),
    meta: call.meta ? shown(call.meta) : null,
    continuation: call.continuation ? shown(call.continuation) : null,
    rule: index === undefined ? null : { index, when, reason, approvers: approvers ? [...approvers] : null },
    release: write.sender === "holder" ? "capability" : write.sender,
    needs_approval: write.needsApproval,
    needs_settling: needsSettling(write),
    may_decide: mayDecide(write, operator),
    created_at: rfc3339(write.createdAt),
    deadline: rfc3339(write.deadline),
    decided_by: write.decidedBy,
    decided_at: rfc3339(write.decidedAt),
    settled_by: write.settledBy,
    note: write.note,
    settle_note: write.settleNote,
    warnings,
    sends: write.sends,
    result: answer?.kind === "result" ? answer.result : answer?.kind === "error" ? { error: answer.error } : null,
  };
}

/** Enough to tell one request from another in a list, and never enough to decide on. */
export function briefOf(whole: ApprovalView): ApprovalView {
  const firstFew = Object.entries(whole.arguments)
    .slice(0, BRIEF_ARGUMENTS)
    .map(([name, value]) => {
      const text = stringifyJson(value);
      return [name.slice(0, BRIEF_LENGTH), text.length <= BRIEF_LENGTH ? value : text.slice(0, BRIEF_LENGTH)];
    });
  return { ...whole, arguments: Object.fromEntries(firstFew), meta: null, continuation: null, result: null };
}
